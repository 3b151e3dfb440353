from collections.abc import Iterator

from ...jsonio import Json, objects
from ..conversation import Tool
from ..request import Pairing, Request, TextPart, ToolUse, after_last, message_texts, text_parts_in
from .decode import decode, tools_of
from .encode import declared
from .thinking import THINKING_BLOCKS


class AnthropicRequest(Request):
    MEDIA_WORDS = ('"source"',)
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    def _instructions(self) -> list[TextPart]:
        return text_parts_in("system", self.body, "system")

    def add_tool(self, tool: Tool) -> None:
        self.body["tools"].append(declared(tool))

    def new_messages(self) -> list[Json]:
        return after_last(
            self.body.get("messages"), lambda message: message.get("role") == "assistant"
        )

    def text_parts(self, *, latest_first: bool = False) -> Iterator[TextPart]:
        return message_texts(self.body.get("messages"), latest_first)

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
        pairing = Pairing()
        for message in objects(self.body.get("messages")):
            for block in objects(message.get("content")):
                if block.get("type") == "tool_use":
                    pairing.call(block.get("id"), block, "input")
                elif block.get("type") == "tool_result":
                    pairing.result(block.get("tool_use_id"), block, "content")
        return pairing.uses
