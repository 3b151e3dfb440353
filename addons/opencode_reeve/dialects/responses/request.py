from collections.abc import Iterator

from ..conversation import Tool
from ..jsonio import Json, objects
from ..request import (
    Pairing,
    Passage,
    Request,
    ToolUse,
    after_last,
    leading_instructions,
    passages_in,
    spoken,
)
from .decode import decode, tools_of
from .encode import declared
from .fit import is_made_by_reeve


class ResponsesRequest(Request):
    MEDIA_WORDS = ('"input_image"', '"input_file"')
    HISTORY_KEY = "input"
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    @property
    def pinned_by(self) -> str | None:
        for key in ("previous_response_id", "conversation"):
            if self.body.get(key):
                return key
        kinds = (item.get("type") for item in objects(self.body.get("input")))
        return "item_reference" if "item_reference" in kinds else None

    @property
    def has_foreign_turn(self) -> bool:
        return any(map(is_made_by_reeve, self.proofs()))

    def proofs(self) -> Iterator[str]:
        for item in objects(self.body.get("input")):
            yield from (str(item[key]) for key in ("id", "encrypted_content") if item.get(key))

    def _instructions(self) -> list[Passage]:
        instructions = passages_in("system", self.body, "instructions")
        return instructions + leading_instructions(self.body.get("input"))

    def add_tool(self, tool: Tool) -> None:
        self.body["tools"].append(declared(tool))

    def news(self) -> list[Json]:
        return after_last(
            self.body.get("input"),
            lambda it: it.get("role") == "assistant" or str(it.get("type")).endswith("_call"),
        )

    def passages(self, *, latest_first: bool = False) -> Iterator[Passage]:
        if isinstance(self.body.get("input"), str):
            return iter(passages_in("user", self.body, "input"))
        return spoken(self.body.get("input"), latest_first)

    def tool_uses(self) -> list[ToolUse]:
        pairing = Pairing()
        for item in objects(self.body.get("input")):
            if item.get("type") == "function_call":
                pairing.call(item.get("call_id"), item, "arguments")
            elif item.get("type") == "function_call_output":
                pairing.result(item.get("call_id"), item, "output")
        return pairing.uses
