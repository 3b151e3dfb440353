from collections.abc import Iterator

from ..jsonio import Json, objects
from ..request import Pairing, Passage, Request, ToolUse, joined, leading_instructions, spoken
from .decode import decode, tools_of


class ChatRequest(Request):
    MEDIA_WORDS = ('_url"', '"file"', '"input_audio"')
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    def system(self) -> str:
        return joined(leading_instructions(self.body.get("messages")))

    def passages(self, *, latest_first: bool = False) -> Iterator[Passage]:
        return spoken(self.body.get("messages"), latest_first)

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
