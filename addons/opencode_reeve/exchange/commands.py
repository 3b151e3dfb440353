"""Answers `/raven`, which the user types into opencode, with no model."""

import asyncio
from dataclasses import dataclass

from ..app.gate import Gate
from ..config.raven import RavenSettings
from ..dialects import Answer
from ..pipeline.step import Step, SyntheticResponse
from ..raven.command import CommandError, RavenCommand, words_in


@dataclass
class AnswerRavenCommand(Step):
    on_error = "skip"
    gate: Gate
    settings: RavenSettings

    async def on_request(self) -> SyntheticResponse | None:
        gate, caller = self.gate, self.ctx.caller
        words = words_in(caller.typed)
        # A task of `reeve mcp` has no parent either, but its prompt is another assistant's.
        if words is None or gate.subagents.known(caller.session or ""):
            return None
        if caller.kind == "title":
            return SyntheticResponse(Answer("Raven's settings"), "raven", "a title for /raven")
        command = RavenCommand(self.settings, self.ctx.chains, gate.ledger.path, caller.session)
        try:
            text = await asyncio.to_thread(command.run, words)
        except CommandError as error:
            text = str(error)
        await gate.read_files()
        answer = Answer(f"```text\n{text}\n```" if "\n" in text else text)
        return SyntheticResponse(answer, "raven", "the /raven command", stays_in_history=True)
