from collections.abc import Iterator

from ...jsonio import Json, objects
from ..conversation import Tool
from ..request import (
    Pairing,
    Request,
    TextPart,
    ToolUse,
    after_last,
    leading_instructions,
    message_texts,
    text_parts_in,
)
from .adapt import is_made_by_reeve
from .decode import decode, tools_of
from .encode import declared


class ResponsesApiRequest(Request):
    MEDIA_WORDS = ('"input_image"', '"input_file"')
    HISTORY_KEY = "input"
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    @property
    def server_state_field(self) -> str | None:
        for key in ("previous_response_id", "conversation"):
            if self.body.get(key):
                return key
        kinds = (item.get("type") for item in objects(self.body.get("input")))
        return "item_reference" if "item_reference" in kinds else None

    @property
    def has_foreign_turn(self) -> bool:
        return any(map(is_made_by_reeve, self.signatures()))

    def signatures(self) -> Iterator[str]:
        for item in objects(self.body.get("input")):
            yield from (str(item[key]) for key in ("id", "encrypted_content") if item.get(key))

    def _instructions(self) -> list[TextPart]:
        instructions = text_parts_in("system", self.body, "instructions")
        return instructions + leading_instructions(self.body.get("input"))

    def add_tool(self, tool: Tool) -> None:
        self.body["tools"].append(declared(tool))

    def new_messages(self) -> list[Json]:
        return after_last(
            self.body.get("input"),
            lambda item: item.get("role") == "assistant" or str(item.get("type")).endswith("_call"),
        )

    def text_parts(self, *, latest_first: bool = False) -> Iterator[TextPart]:
        if isinstance(self.body.get("input"), str):
            return iter(text_parts_in("user", self.body, "input"))
        return message_texts(self.body.get("input"), latest_first)

    def tool_uses(self) -> list[ToolUse]:
        pairing = Pairing()
        for item in objects(self.body.get("input")):
            if item.get("type") == "function_call":
                pairing.call(item.get("call_id"), item, "arguments")
            elif item.get("type") == "function_call_output":
                pairing.result(item.get("call_id"), item, "output")
        return pairing.uses
