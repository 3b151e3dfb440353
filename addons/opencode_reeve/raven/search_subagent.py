"""The subagent that runs a redirected search. Reeve answers its two requests, with no model."""

from dataclasses import dataclass, replace

from ..config.raven import RavenSettings
from ..dialects import Answer, Call
from ..opencode.search_tools import UNCUT_BYTES, UNCUT_LINES
from ..pipeline.step import Step, SyntheticResponse
from .condenser import condense
from .digest import size
from .encoding import WrappedResult, call_in, question_in
from .model import RavenModel
from .searches import Searches
from .sessions import PendingSearch, RavenState


@dataclass
class RecogniseSearchSubagent(Step):
    """Tells later steps that the subagent is Raven's, and that its permissions were checked."""

    on_error = "skip"
    state: RavenState

    async def on_request(self) -> None:
        caller = self.ctx.caller
        self.ctx.is_listed = not (question_in(caller.task) or call_in(caller.task))
        self.ctx.is_preapproved = (caller.parent, caller.task) in self.state.pending_searches


@dataclass
class AnswerSearchSubagent(Step):
    """First with the search call, and then with its result, condensed."""

    on_error = "skip"
    state: RavenState
    settings: RavenSettings

    async def on_request(self) -> SyntheticResponse | None:
        caller, request = self.ctx.caller, self.ctx.request
        if not (caller.parent and caller.task and (call := call_in(caller.task))):
            return None
        pending = self.state.pending_searches.get((caller.parent, caller.task))
        call, uses = replace(call, name=call.name.lower()), request.uses
        if pending and not uses and call.name in request.tools():
            answer, detail = Answer(call=call), "starts the redirected search"
        elif pending and not uses:  # not wrapped, so the parent's model is told to repeat the call
            answer = Answer(f"This agent has no {call.name} tool.")
            detail = "the subagent lacks the tool"
        elif len(uses) == 1 and uses[0].call == call and (result := uses[0].result) is not None:
            answer, detail = await self._with_result(call, result, caller.parent, pending)
        else:
            return None
        self.ctx.kind = "raven"
        return SyntheticResponse(answer, "raven", detail)

    async def _with_result(
        self, call: Call, result: str, parent: str, pending: PendingSearch | None
    ) -> tuple[Answer, str]:
        ctx, state = self.ctx, self.state
        # After a restart the parent is unknown, and the subagent's own provider does as well.
        pending = pending or PendingSearch("", ctx.requested, ctx.received)
        router = replace(ctx.router, requested=pending.requested)
        model = RavenModel(self.settings, ctx, state, router, pending.sent)
        output = Searches(self.settings).output_of(call)
        condensed = await condense(call, output, result, pending.goal, model)
        text = condensed.text
        if condensed.is_digest:
            (await state.session(parent)).note_digested(call)
        may_be_cut = size(text) > UNCUT_BYTES or text.count("\n") > UNCUT_LINES
        wrapped = WrappedResult(
            text,
            "digest" if condensed.is_digest else "raw",
            size(result) * (text != result),
            await state.large_results.put(text) if may_be_cut else None,
        )
        detail = f"{condensed.how}: {size(result)} bytes in, {size(text)} out"
        return Answer(wrapped.as_text()), detail
