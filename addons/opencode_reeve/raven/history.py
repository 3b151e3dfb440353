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
    request: Request
    session: RavenSession | None
    changed: bool = False
    # For each result that the model is shown something else for, the bytes which that spares it.
    spared: dict[int, int] = field(default_factory=dict)

    def show(self, use: ToolUse, text: str, in_place_of: int = 0) -> None:
        use.set_result(text)
        self.changed = True
        if in_place_of:
            self.spared[id(use)] = in_place_of - size(text)

    async def restore_calls(self, uses: list[ToolUse], kept: LargeResultStore) -> None:
        for use in uses:
            name = use.name
            if name == SEEK and (original := original_of_direct(use.call)):
                use.set_call(original)
                self.changed = True
            elif name in SUBAGENT_TOOLS and (original := original_of_carried(use.call)):
                wrapped_result = self._unwrap(original, use.result or "")
                use.set_call(original)
                whole = await kept.get(wrapped_result.kept) if wrapped_result.kept else None
                self.show(use, whole or wrapped_result.text, wrapped_result.of)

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
            if (
                replacements
                and (text := replacements[0].text) not in shown
                and len(text) < len(result)
            ):
                shown.add(text)
                return call, text
            return None

        for part in self.request.text_parts():
            if part.role == "user" and transcript.CALL_LABEL in (text := part.text):
                part.text = transcript.edit_tool_uses(text, edit)
                self.changed |= part.text != text

    def _unwrap(self, original: Call, result: str) -> WrappedResult:
        if original.name == SEEK:
            return WrappedResult(result_in(result).text or "Raven ended without an answer.")
        if wrapped_result := WrappedResult.found_in(result):
            if wrapped_result.kind == "digest" and self.session:
                self.session.note_digested(original)  # news to a fork of the session
            return wrapped_result
        if is_placeholder(result):
            return WrappedResult(result)
        if self.session:
            self.session.carries = False
        return WrappedResult(REPEAT)
