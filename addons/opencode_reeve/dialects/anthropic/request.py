from collections.abc import Iterator

from ..jsonio import objects
from ..request import Pairing, Passage, Request, ToolUse, joined, passages_in, spoken
from .decode import decode, tools_of


class AnthropicRequest(Request):
    MEDIA_WORDS = ('"source"',)
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    def system(self) -> str:
        return joined(passages_in("system", self.body, "system"))

    def passages(self, *, latest_first: bool = False) -> Iterator[Passage]:
        return spoken(self.body.get("messages"), latest_first)

    def tool_uses(self) -> list[ToolUse]:
        pairing = Pairing()
        for message in objects(self.body.get("messages")):
            for block in objects(message.get("content")):
                if block.get("type") == "tool_use":
                    pairing.call(block.get("id"), block, "input")
                elif block.get("type") == "tool_result":
                    pairing.result(block.get("tool_use_id"), block, "content")
        return pairing.uses
