from collections.abc import Iterator

from ...jsonio import Json, objects
from ..request import CallMatcher, Request, TextPart, ToolUse, leading_instructions
from .adapt import signature_of
from .decode import decode, tools_of
from .encode import declared


class ChatRequest(Request):
    MEDIA_WORDS = ('_url"', '"file"', '"input_audio"')
    _declared = staticmethod(declared)
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    def _instructions(self) -> list[TextPart]:
        return leading_instructions(self.body.get("messages"))

    def _may_have_media(self) -> bool:
        has_parts = (
            type(message.get("content")) is list for message in objects(self.body.get("messages"))
        )
        return any(has_parts) and super()._may_have_media()

    def signatures(self) -> Iterator[str]:
        messages = objects(self.body.get("messages"))
        return (signature_of(message) for message in messages if message.get("role") == "assistant")

    def tool_uses(self) -> list[ToolUse]:
        matcher = CallMatcher()
        for message in objects(self.body.get("messages")):
            if message.get("role") == "tool":
                matcher.result(message.get("tool_call_id"), message, "content")
            for call in objects(message.get("tool_calls")):
                if isinstance(call.get("function"), dict):
                    matcher.call(call.get("id"), call["function"], "arguments")
        return matcher.uses

    def _tool_declarations(self) -> list[Json]:
        return objects([tool.get("function") for tool in objects(self.body.get("tools"))])
