from collections.abc import Iterator

from ..jsonio import Json, objects
from ..request import Pairing, Passage, Request, ToolUse, capped, joined, passages_in, spoken


class AnthropicRequest(Request):
    OUTPUT_CAP_KEYS = ("max_tokens",)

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

    def body_for(self, model: str, output_limit: int | None) -> Json:
        body = super().body_for(model, output_limit)
        if output_limit and isinstance(body.get("thinking"), dict):
            # The API refuses a thinking budget that is not below the cap.
            body["thinking"] = capped(body["thinking"], ("budget_tokens",), output_limit - 1)
        return body
