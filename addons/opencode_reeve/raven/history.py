"""Gives a request's history the calls that the model made, and the results that it was shown."""

from dataclasses import dataclass, field

from ..dialects import Call, Request, ToolUse
from ..opencode import transcript
from ..opencode.subagents import SUBAGENT_TOOLS, is_placeholder, result_in
from .digest import size
from .encoding import SEEK, WrappedResult, original_of_carried, original_of_direct
from .large_results import LargeResultStore
from .sessions import RavenSession

REPEAT = "This search did not run. Make the same call again, and it will."


@dataclass
class History:
    """Edits one request's tool calls and results, and counts the bytes that this saves."""

    request: Request
    session: RavenSession | None
    # For each replaced result, by the id of its ToolUse.
    bytes_saved: dict[int, int] = field(default_factory=dict)

    def show(self, use: ToolUse, text: str, in_place_of: int = 0) -> None:
        self.request.set_result(use, text)
        if in_place_of:
            self.bytes_saved[id(use)] = in_place_of - size(text)

    async def restore_calls(self, uses: list[ToolUse], large_results: LargeResultStore) -> None:
        for use in uses:
            name = use.name
            if name == SEEK and (original := original_of_direct(use.call)):
                self.request.set_call(use, original)
            elif name in SUBAGENT_TOOLS and (original := original_of_carried(use.call)):
                wrapped = self._unwrap(original, use.result or "")
                self.request.set_call(use, original)
                whole = await large_results.get(wrapped.kept) if wrapped.kept else None
                self.show(use, whole or wrapped.text, wrapped.of)

    def restore_transcripts(self) -> None:
        """The same for a history that opencode has flattened into one text, to compact it."""
        shown: set[str] = set()

        def edit(call: Call, result: str) -> tuple[Call, str] | None:
            if original := original_of_carried(call):
                return original, self._unwrap(original, result).text
            if original := original_of_direct(call):
                return original, result
            # opencode has cut the result, so it is known by its call alone.
            replacements = self.session.replacements(call) if self.session else []
            text = replacements[0].text if replacements else result
            if text not in shown and len(text) < len(result):
                shown.add(text)
                return call, text
            return None

        for part in self.request.text_parts():
            if part.role == "user" and transcript.CALL_LABEL in (text := part.text):
                self.request.set_text(part, transcript.edit_tool_uses(text, edit))

    def _unwrap(self, original: Call, result: str) -> WrappedResult:
        if original.name == SEEK:
            return WrappedResult(result_in(result).text or "Raven ended without an answer.")
        if wrapped := WrappedResult.found_in(result):
            if wrapped.kind == "digest" and self.session:
                self.session.note_digested(original)  # a fork of the session has no such note yet
            return wrapped
        if is_placeholder(result):
            return WrappedResult(result)
        if self.session:
            self.session.can_use_subagents = False
        return WrappedResult(REPEAT)
