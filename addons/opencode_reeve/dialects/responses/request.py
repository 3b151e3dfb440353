from collections.abc import Iterator

from ...jsonio import Json, objects
from ..request import CallMatcher, Request, TextPart, ToolUse, leading_instructions, text_parts_in
from .adapt import is_made_by_reeve
from .decode import decode, tools_of
from .encode import declared


class ResponsesApiRequest(Request):
    MEDIA_WORDS = ('"input_image"', '"input_file"')
    HISTORY_KEY = "input"
    _declared = staticmethod(declared)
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

    def _is_models(self, item: Json) -> bool:
        return item.get("role") == "assistant" or str(item.get("type")).endswith("_call")

    def text_parts(self, *, latest_first: bool = False) -> Iterator[TextPart]:
        if isinstance(self.body.get("input"), str):
            return iter(text_parts_in("user", self.body, "input"))
        return super().text_parts(latest_first=latest_first)

    def tool_uses(self) -> list[ToolUse]:
        matcher = CallMatcher()
        for item in objects(self.body.get("input")):
            if item.get("type") == "function_call":
                matcher.call(item.get("call_id"), item, "arguments")
            elif item.get("type") == "function_call_output":
                matcher.result(item.get("call_id"), item, "output")
        return matcher.uses
