"""Remembers which provider wrote each turn, so that a later request suits its target."""

from dataclasses import dataclass

from ..fallback.attempt import Attempt
from ..ledger.row import Row
from ..pipeline.step import Step, SyntheticResponse
from ..state.store import Store


@dataclass
class TrackSignatures(Step):
    on_error = "skip"
    store: Store

    async def on_request(self) -> None:
        await self.ctx.origins.load(self.store, self.ctx.caller.session)

    def on_attempt(self, attempt: Attempt, row: Row) -> None:
        if attempt.committed and self.ctx.caller.kind != "title":
            self.ctx.origins.note(attempt.target, attempt.reader, attempt.output.translated_call)

    def on_finish(self) -> None:
        if isinstance(self.ctx.outcome, SyntheticResponse) and self.ctx.outcome.stays_in_history:
            self.ctx.origins.note_foreign_turn()
