from collections.abc import Iterator

from ..conversation import Tool
from ..jsonio import Json, objects
from ..request import Pairing, Passage, Request, ToolUse, after_last, leading_instructions, spoken
from .decode import decode, tools_of
from .encode import declared
from .fit import proof_of


class ChatRequest(Request):
    MEDIA_WORDS = ('_url"', '"file"', '"input_audio"')
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    def _instructions(self) -> list[Passage]:
        return leading_instructions(self.body.get("messages"))

    def _may_have_media(self) -> bool:
        has_parts = (type(it.get("content")) is list for it in objects(self.body.get("messages")))
        return any(has_parts) and super()._may_have_media()

    def add_tool(self, tool: Tool) -> None:
        self.body["tools"].append(declared(tool))

    def news(self) -> list[Json]:
        return after_last(self.body.get("messages"), lambda it: it.get("role") == "assistant")

    def passages(self, *, latest_first: bool = False) -> Iterator[Passage]:
        return spoken(self.body.get("messages"), latest_first)

    def proofs(self) -> Iterator[str]:
        messages = objects(self.body.get("messages"))
        return (proof_of(it) for it in messages if it.get("role") == "assistant")

    def tool_uses(self) -> list[ToolUse]:
        pairing = Pairing()
        for message in objects(self.body.get("messages")):
            if message.get("role") == "tool":
                pairing.result(message.get("tool_call_id"), message, "content")
            for call in objects(message.get("tool_calls")):
                if isinstance(call.get("function"), dict):
                    pairing.call(call.get("id"), call["function"], "arguments")
        return pairing.uses

    def _tool_declarations(self) -> list[Json]:
        return objects([tool.get("function") for tool in objects(self.body.get("tools"))])
