from collections.abc import Iterator

from ..conversation import Tool
from ..jsonio import Json, objects
from ..request import Pairing, Passage, Request, ToolUse, after_last, passages_in, spoken
from .decode import decode, tools_of
from .encode import declared
from .thinking import THINKING_BLOCKS


class AnthropicRequest(Request):
    MEDIA_WORDS = ('"source"',)
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    def _instructions(self) -> list[Passage]:
        return passages_in("system", self.body, "system")

    def add_tool(self, tool: Tool) -> None:
        self.body["tools"].append(declared(tool))

    def news(self) -> list[Json]:
        return after_last(self.body.get("messages"), lambda it: it.get("role") == "assistant")

    def passages(self, *, latest_first: bool = False) -> Iterator[Passage]:
        return spoken(self.body.get("messages"), latest_first)

    def proofs(self) -> Iterator[str]:
        for message in objects(self.body.get("messages")):
            blocks = [
                it for it in objects(message.get("content")) if it.get("type") in THINKING_BLOCKS
            ]
            signatures = [
                str(proof) for it in blocks if (proof := it.get("signature") or it.get("data"))
            ]
            yield from signatures or ["".join(str(it.get("thinking")) for it in blocks).strip()]

    def tool_uses(self) -> list[ToolUse]:
        pairing = Pairing()
        for message in objects(self.body.get("messages")):
            for block in objects(message.get("content")):
                if block.get("type") == "tool_use":
                    pairing.call(block.get("id"), block, "input")
                elif block.get("type") == "tool_result":
                    pairing.result(block.get("tool_use_id"), block, "content")
        return pairing.uses
