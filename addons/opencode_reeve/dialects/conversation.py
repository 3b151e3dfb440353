"""A request in a neutral form. Each API decodes to it and encodes from it."""

import mimetypes
from typing import Any, Literal

from msgspec import Struct

from ..jsonio import Json, as_object, dumps

type Role = Literal["user", "assistant"]
type Modality = Literal["image", "pdf", "audio", "video"]


class UntranslatableError(Exception):
    """Names the part of a request that only its own API or provider understands."""


class Media(Struct):
    """An attachment, given as data or by URL."""

    mime: str
    data: str | None = None  # base64
    url: str | None = None
    name: str | None = None
    held: bool = False  # stored at the requested provider, so no other can fetch it

    @classmethod
    def at(cls, url: str, default_mime: str, name: str | None = None) -> "Media":
        if url.startswith("data:"):
            head, _, data = url.partition(",")
            return cls(head[5:].partition(";")[0] or default_mime, data=data, name=name)
        mime = mimetypes.guess_type(url.partition("?")[0])[0] or default_mime
        return cls(mime, url=url, name=name, held=not url.startswith(("https://", "http://")))

    @property
    def modality(self) -> Modality:
        kinds: tuple[Modality, ...] = ("image", "audio", "video")
        return next((kind for kind in kinds if self.mime.startswith(kind)), "pdf")

    @property
    def as_url(self) -> str:
        return self.url or f"data:{self.mime};base64,{self.data}"


class ToolCall(Struct):
    id: str
    name: str
    arguments: Any  # JSON text or an object, as its API had it

    @property
    def as_text(self) -> str:
        if isinstance(self.arguments, str):
            return "{}" if self.arguments in ("", "null") else self.arguments
        return dumps(self.arguments or {}).decode()

    @property
    def as_object(self) -> Json:
        parsed = as_object(self.arguments if isinstance(self.arguments, dict) else self.as_text)
        return {"invalid_arguments": self.arguments} if parsed is None else parsed


class ToolResult(Struct):
    id: str
    text: str
    media: list[Media] = []
    is_error: bool = False

    @classmethod
    def of(cls, call_id: Any, content: list[str | Media], is_error: bool = False) -> "ToolResult":
        text = "\n".join(part for part in content if isinstance(part, str))
        media = [part for part in content if isinstance(part, Media)]
        return cls(str(call_id), text, media, is_error)


class Message(Struct):
    """One turn. It holds no reasoning, since only the provider that wrote that can read it."""

    role: Role
    content: list[str | Media] = []
    calls: list[ToolCall] = []
    results: list[ToolResult] = []  # they come before the content


class Tool(Struct):
    name: str
    description: str
    schema: Json

    @classmethod
    def of(cls, declaration: Json, schema: Any) -> "Tool":
        # Every API wants an object at the root, and none needs `$schema`.
        given: Json = schema if isinstance(schema, dict) else {}
        root: Json = {"properties": {}, **given, "type": "object"}
        root.pop("$schema", None)
        return cls(declaration["name"], declaration.get("description") or "", root)

    def declaration(self, schema_key: str) -> Json:
        return {"name": self.name, "description": self.description, schema_key: self.schema}


class Conversation(Struct, kw_only=True):
    """The messages, tools and settings of a request."""

    system: list[str] = []
    messages: list[Message] = []
    tools: list[Tool] = []
    tool_choice: Literal["none", "required"] | None = None
    forced_tool: str | None = None
    one_call_at_a_time: bool = False
    max_output: int | None = None
    temperature: float | None = None
    top_p: float | None = None
    stop: list[str] = []
    effort: str | None = None
    json_schema: Json | None = None  # empty for any JSON object
    stream: bool = False

    def add(self, message: Message) -> None:
        """Consecutive messages of one role become one message, as two of the APIs require."""
        if not (message.content or message.calls or message.results):
            return
        if self.messages and (last := self.messages[-1]).role == message.role:
            last.content += message.content
            last.calls += message.calls
            last.results += message.results
        else:
            self.messages.append(message)

    def add_instructions(self, content: list[str | Media]) -> None:
        """Only two APIs accept instructions in mid-conversation, so those become user messages."""
        if self.messages:
            self.add(Message("user", content))
        else:
            self.system += (part for part in content if isinstance(part, str))

    def media(self) -> list[Media]:
        results = [result for message in self.messages for result in message.results]
        contents = [turn.content for turn in self.messages] + [result.media for result in results]
        return [part for content in contents for part in content if isinstance(part, Media)]

    def tidy(self) -> "Conversation":
        """Start and end with the user, and follow the calls with their results, in order."""
        if not self.messages or self.messages[0].role != "user":
            self.messages.insert(0, Message("user", ["Go on."]))
        if self.messages[-1].role != "user":
            self.messages.append(Message("user", [] if self.messages[-1].calls else ["Go on."]))
        calls: list[ToolCall] = []
        for message in self.messages:
            if message.role == "user" and (calls or message.results):
                _match_results(calls, message)
            calls = message.calls
        return self


def _match_results(calls: list[ToolCall], message: Message) -> None:
    waiting: dict[str, list[ToolResult]] = {}
    for result in message.results:
        waiting.setdefault(result.id, []).append(result)
    message.results = [
        found.pop(0) if (found := waiting.get(call.id)) else ToolResult(call.id, "(no result)")
        for call in calls
    ]
    for orphan in (result for results in waiting.values() for result in results):
        message.content[:0] = [f"Result of an earlier call:\n{orphan.text}", *orphan.media]


def texts(value: Any) -> list[str | Media]:
    """`value` as content, or none if it is blank, which some APIs refuse."""
    return [value] if isinstance(value, str) and value and not value.isspace() else []


def present(**fields: Any) -> Json:
    """The fields that have a value. APIs often refuse a null or an empty list."""
    return {key: value for key, value in fields.items() if value or value == 0}
