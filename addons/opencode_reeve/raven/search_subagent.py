"""Plays the model in a carried call's subagent session: first the call, then its result."""

from dataclasses import replace

from ..dialects import Answer, Call, Request, SyntheticResponse
from ..opencode.caller import Caller
from ..opencode.search_tools import UNCUT_BYTES, UNCUT_LINES
from .condenser import condense
from .digest import size
from .encoding import WrappedResult, call_in
from .large_results import LargeResultStore
from .model import RavenModel
from .searches import Searches
from .sessions import RavenSessions


async def play(
    request: Request,
    caller: Caller,
    memory: RavenSessions,
    kept: LargeResultStore,
    model: RavenModel,
) -> SyntheticResponse | None:
    """Reeve's own response, if this request comes from the subagent of a carried call."""
    call = call_in(caller.task)
    if call is None or caller.parent is None or caller.task is None:
        return None
    pending = memory.pending_searches.get((caller.parent, caller.task))
    call = replace(call, name=call.name.lower())
    uses = request.uses
    if not uses:
        return _first_turn(call, request) if pending else None
    if len(uses) > 1 or uses[0].call != call or (result := uses[0].result) is None:
        return None
    if pending:  # after a restart it is gone, and the subagent's own address serves as well
        model = replace(
            model, router=replace(model.router, requested=pending.caller), sent=pending.sent
        )
    output = Searches(model.settings).output_of(call)
    condensed = await condense(call, output, result, pending.goal if pending else "", model)
    text = condensed.text
    wrapped_result = WrappedResult(
        text, "digest" if condensed.is_digest else "raw", size(result) * (text != result)
    )
    if condensed.is_digest:
        (await memory.session(caller.parent)).note_digested(call)
    if size(text) > UNCUT_BYTES or text.count("\n") > UNCUT_LINES:
        wrapped_result = replace(wrapped_result, kept=await kept.keep(text))
    sizes = f"{size(result)} bytes in, {size(text)} out"
    return SyntheticResponse(
        Answer(text=wrapped_result.wrapped()), "raven", f"{condensed.how}: {sizes}"
    )


def _first_turn(call: Call, request: Request) -> SyntheticResponse:
    if call.name in request.tools():
        return SyntheticResponse(Answer(call=call), "raven", "the carried call")
    # Not a parcel, so the parent's model is told to repeat the call.
    return SyntheticResponse(
        Answer(text=f"This agent has no {call.name} tool."), "raven", "the child lacks the tool"
    )
