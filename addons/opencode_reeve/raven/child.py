"""Plays the model in a carried call's child session: first the call, then its result."""

from dataclasses import replace

from ..dialects import Answer, Call, Played, Request
from ..opencode.caller import Caller
from ..opencode.search_tools import UNCUT_BYTES, UNCUT_LINES
from .condenser import condense
from .digest import size
from .envelopes import Parcel, call_in
from .keep import KeptResults
from .model import RavenModel
from .searches import Searches
from .sessions import Memory


async def play(
    request: Request, caller: Caller, memory: Memory, kept: KeptResults, model: RavenModel
) -> Played | None:
    """Reeve's own reply, if this request comes from the child of a carried call."""
    call = call_in(caller.task)
    if call is None or caller.parent is None or caller.task is None:
        return None
    errand = memory.errands.get((caller.parent, caller.task))
    call = replace(call, name=call.name.lower())
    uses = request.uses
    if not uses:
        return _first_turn(call, request) if errand else None
    if len(uses) > 1 or uses[0].call != call or (result := uses[0].result) is None:
        return None
    if errand:  # after a restart it is gone, and the child's own address serves as well
        model = replace(model, router=replace(model.router, asked=errand.caller), sent=errand.sent)
    output = Searches(model.settings).output_of(call)
    condensed = await condense(call, output, result, errand.goal if errand else "", model)
    text = condensed.text
    parcel = Parcel(
        text, "digest" if condensed.is_digest else "raw", size(result) * (text != result)
    )
    if condensed.is_digest:
        (await memory.session(caller.parent)).note_digested(call)
    if size(text) > UNCUT_BYTES or text.count("\n") > UNCUT_LINES:
        parcel = replace(parcel, kept=await kept.keep(text))
    sizes = f"{size(result)} bytes in, {size(text)} out"
    return Played(Answer(text=parcel.wrapped()), "raven", f"{condensed.how}: {sizes}")


def _first_turn(call: Call, request: Request) -> Played:
    if call.name in request.tools():
        return Played(Answer(call=call), "raven", "the carried call")
    # Not a parcel, so the parent's model is told to repeat the call.
    return Played(
        Answer(text=f"This agent has no {call.name} tool."), "raven", "the child lacks the tool"
    )
