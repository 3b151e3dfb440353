from collections.abc import Iterator

from ...jsonio import objects
from ..request import CallMatcher, Request, TextPart, ToolUse, text_parts_in
from .decode import decode, tools_of
from .encode import declared
from .thinking import THINKING_BLOCKS


class AnthropicRequest(Request):
    MEDIA_WORDS = ('"source"',)
    _declared = staticmethod(declared)
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    def _instructions(self) -> list[TextPart]:
        return text_parts_in("system", self.body, "system")

    def signatures(self) -> Iterator[str]:
        for message in objects(self.body.get("messages")):
            blocks = [
                block
                for block in objects(message.get("content"))
                if block.get("type") in THINKING_BLOCKS
            ]
            signatures = [
                str(signature)
                for block in blocks
                if (signature := block.get("signature") or block.get("data"))
            ]
            yield from signatures or [
                "".join(str(block.get("thinking")) for block in blocks).strip()
            ]

    def tool_uses(self) -> list[ToolUse]:
        matcher = CallMatcher()
        for message in objects(self.body.get("messages")):
            for block in objects(message.get("content")):
                if block.get("type") == "tool_use":
                    matcher.call(block.get("id"), block, "input")
                elif block.get("type") == "tool_result":
                    matcher.result(block.get("tool_use_id"), block, "content")
        return matcher.uses
