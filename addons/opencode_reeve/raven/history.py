"""Puts the calls that the model made back into a request's history."""

from dataclasses import dataclass, field

from ..dialects import Call, Request
from ..opencode import transcript
from ..opencode.subagents import SUBAGENT_TOOLS, is_placeholder
from .envelopes import SEEK, Parcel, original_of_carried, original_of_direct
from .keep import KeptResults

REPEAT = "This search did not run. Make the same call again, and it will."


@dataclass
class Restored:
    changed: bool = False
    digested: list[Call] = field(default_factory=list)  # calls whose raw result was withheld
    lost_a_child: bool = False  # a carried call came back without Reeve's answer


async def restore(request: Request, kept: KeptResults) -> Restored:
    restored = Restored()
    for use in request.tool_uses():
        if use.name == SEEK and (original := original_of_direct(use.call)):
            use.set_call(original)
            restored.changed = True
        elif use.name in SUBAGENT_TOOLS and (original := original_of_carried(use.call)):
            result = use.result or ""
            parcel = Parcel.found_in(result)
            whole = await kept.get(parcel.kept) if parcel and parcel.kept else None
            use.set_call(original)
            use.set_result(whole or _unwrap(original, result, parcel, restored))
            restored.changed = True
    if request.may_hold(transcript.CALL_LABEL):
        _restore_transcripts(request, restored)
    return restored


def _restore_transcripts(request: Request, restored: Restored) -> None:
    def edit(call: Call, result: str) -> tuple[Call, str] | None:
        if original := original_of_carried(call):
            return original, _unwrap(original, result, Parcel.found_in(result), restored)
        original = original_of_direct(call)
        return (original, result) if original else None

    for passage in request.passages():
        if passage.role == "user" and transcript.CALL_LABEL in (text := passage.text):
            passage.text = transcript.edit_tool_uses(text, edit)
            restored.changed |= passage.text != text


def _unwrap(original: Call, result: str, parcel: Parcel | None, restored: Restored) -> str:
    if parcel:
        if parcel.kind == "digest":
            restored.digested.append(original)
        return parcel.text
    if is_placeholder(result):
        return result
    restored.lost_a_child = True
    return REPEAT
