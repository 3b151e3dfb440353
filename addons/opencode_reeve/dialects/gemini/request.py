import re
from collections.abc import Iterator
from urllib.parse import unquote

from ...jsonio import Json, objects
from ..conversation import Tool
from ..request import Request, TextPart, ToolUse, text_parts_in
from .decode import decode, field, tools_of
from .encode import declared

ENDPOINT = re.compile(
    r"/models/(?P<model>[^/?]+)(?::|%3A)(?P<method>generateContent|streamGenerateContent)$"
)
_TOOL_KEYS = ("functionDeclarations", "function_declarations")


class GeminiRequest(Request):
    """The model and the choice to stream are in the path, not the body."""

    MEDIA_WORDS = ('Data"', '_data"')
    HISTORY_KEY = "contents"
    CONTENT_KEY = "parts"
    _declared = staticmethod(declared)
    _decode = staticmethod(decode)
    _decode_tools = staticmethod(tools_of)

    @property
    def model(self) -> str | None:
        found = ENDPOINT.search(self.path.partition("?")[0])
        return unquote(found["model"]) if found else None

    @property
    def stream(self) -> bool:
        return self.path.partition("?")[0].endswith("streamGenerateContent")

    @property
    def wants_events(self) -> bool:
        """Without `alt=sse`, a stream is one JSON array."""
        return self.stream and "alt=sse" in self.path.partition("?")[2].split("&")

    @property
    def server_state_field(self) -> str | None:
        return "cachedContent" if self.body.get("cachedContent") else None

    @property
    def has_foreign_turn(self) -> bool:
        """Gemini signs a turn's first call. Its id cannot tell, as clients leave that out."""
        turns = self._model_turns()
        calls = (
            next((part for part in parts if field(part, "functionCall")), None) for parts in turns
        )
        return any(call and not field(call, "thoughtSignature") for call in calls)

    def signatures(self) -> Iterator[str]:
        for parts in self._model_turns():
            signatures = [
                str(part["thoughtSignature"]) for part in parts if part.get("thoughtSignature")
            ]
            thoughts = (str(part.get("text")) for part in parts if part.get("thought"))
            yield from signatures or ["".join(thoughts).strip()]

    def _model_turns(self) -> Iterator[list[Json]]:
        contents = objects(self.body.get("contents"))
        return (
            objects(content.get("parts")) for content in contents if content.get("role") == "model"
        )

    def _instructions(self) -> list[TextPart]:
        instruction = self.body.get("systemInstruction") or self.body.get("system_instruction")
        return [
            part
            for held in objects([instruction])
            for part in text_parts_in("system", held, "parts")
        ]

    def add_tool(self, tool: Tool) -> None:
        groups = objects(self.body["tools"])
        group, key = next((group, key) for group in groups for key in _TOOL_KEYS if group.get(key))
        self._set(group, key, [*group[key], declared(tool)])

    def _role_of(self, message: Json) -> str:
        return "assistant" if message.get("role") == "model" else "user"

    def tool_uses(self) -> list[ToolUse]:
        uses: list[ToolUse] = []
        unanswered: list[ToolUse] = []
        for content in objects(self.body.get("contents")):
            parts = objects(content.get("parts"))
            if calls := objects([part.get("functionCall") for part in parts]):
                unanswered = [ToolUse(call, "args", call_id=call.get("id")) for call in calls]
                uses += unanswered
            for result in objects([part.get("functionResponse") for part in parts]):
                _answer(unanswered, result)
        return uses

    def _tool_declarations(self) -> list[Json]:
        return [
            declaration
            for tool in objects(self.body.get("tools"))
            for key in _TOOL_KEYS
            for declaration in objects(tool.get(key))
        ]


def _answer(unanswered: list[ToolUse], result: Json) -> None:
    """Calls often have no id: a result then belongs to the first open call of its name."""
    response = result.get("response")
    for at, use in enumerate(unanswered):
        ids = {use.holder.get("id"), result.get("id")} - {None}
        if use.name == result.get("name") and len(ids) < 2 and isinstance(response, dict):
            # The client picks the field that holds the text.
            use.result_key = next((key for key in response if key != "name"), "content")
            use.result_holder, use.also_named = response, [result]
            if response.get("name") == use.name:
                use.also_named.append(response)
            del unanswered[at]
            return
