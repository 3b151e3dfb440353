"""A parsed request. It is edited in place, so that the rest stays as the client sent it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, ClassVar

from ..jsonio import Json, as_object, dumps, objects
from .conversation import Conversation, Media, Tool, UntranslatableError
from .neutral import Call

_ABSENT = object()


@dataclass(slots=True)
class TextPart:
    """One piece of text in a request."""

    role: str
    holder: Json
    key: str

    @property
    def text(self) -> str:
        text: str = self.holder[self.key]
        return text


def text_parts_in(role: str, holder: Json, key: str) -> list[TextPart]:
    """The text of a field that holds a string, or a list of parts of which some are text."""
    content = holder.get(key)
    if isinstance(content, str):
        return [TextPart(role, holder, key)]
    return [
        TextPart(role, part, "text")
        for part in objects(content)
        if isinstance(part.get("text"), str) and not part.get("thought")
    ]


@dataclass(slots=True)
class ToolUse:
    """A call in a request's history, with its result if that has come."""

    holder: Json  # has the call's `name` and its arguments
    arguments_key: str
    result_holder: Json | None = None
    result_key: str = ""
    call_id: str | None = None
    also_named: list[Json] = field(default_factory=list)  # where the result repeats the name

    @property
    def name(self) -> str:
        return str(self.holder.get("name"))

    @property
    def call(self) -> Call | None:
        arguments = as_object(self.holder.get(self.arguments_key))
        return None if arguments is None else Call(self.name, arguments)

    @property
    def result(self) -> str | None:
        if self.result_holder is None:
            return None
        return "\n".join(p.text for p in text_parts_in("tool", self.result_holder, self.result_key))


class CallMatcher:
    """Joins results to calls. Some providers reuse ids, so a result takes the latest such call."""

    def __init__(self) -> None:
        self.uses: list[ToolUse] = []
        self._latest: dict[str, ToolUse] = {}

    def call(self, call_id: Any, holder: Json, arguments_key: str) -> None:
        self._latest[str(call_id)] = use = ToolUse(holder, arguments_key, call_id=str(call_id))
        self.uses.append(use)

    def result(self, call_id: Any, holder: Json, key: str) -> None:
        if use := self._latest.pop(str(call_id), None):
            use.result_holder, use.result_key, use.also_named = holder, key, [holder]


class Request(ABC):
    """One API's request body. Every edit goes through `_set`, so it is known and can be undone."""

    MEDIA_WORDS: ClassVar[tuple[str, ...]]  # a body with an attachment holds one of these
    HISTORY_KEY: ClassVar[str] = "messages"
    CONTENT_KEY: ClassVar[str] = "content"

    def __init__(self, body: Json, path: str, content: bytes | None = None) -> None:
        self.body = body
        self.path = path
        self._content = content
        self._edits: list[tuple[Json, str, Any]] = []  # each with the value that it replaced

    def raw_contains(self, words: str) -> bool:
        """A quick check before a search of the history, for words that JSON does not escape."""
        return self._content is None or words.encode() in self._content

    @property
    def model(self) -> str | None:
        model = self.body.get("model")
        return model if isinstance(model, str) else None

    @property
    def stream(self) -> bool:
        return self.body.get("stream") is True

    @property
    def wants_events(self) -> bool:
        return self.stream

    @property
    def received_size(self) -> int:
        return len(self._content or b"")

    def is_larger_than(self, size: int) -> bool:
        """Both as received and as edited. The first is known, and usually decides."""
        return self.received_size > size and self._edited_size > size

    @cached_property
    def _edited_size(self) -> int:
        return len(dumps(self.body))

    @property
    def server_state_field(self) -> str | None:
        """The field, if any, that points to history kept at the provider."""
        return None

    @property
    def has_foreign_turn(self) -> bool:
        """Whether the form of a turn shows that no provider of this API wrote it."""
        return False

    @abstractmethod
    def signatures(self) -> Iterator[str]:
        """The history's signatures, and its unsigned reasoning, as a reader gave them."""

    def system(self) -> str:
        return "\n".join(part.text for part in self._instructions())

    def new_messages(self) -> list[Json]:
        """The messages or items after the model's last one: those that it has yet to see."""
        latest_first = each_object(self.body.get(self.HISTORY_KEY), -1)
        return list(takewhile(lambda item: not self._is_models(item), latest_first))[::-1]

    def _is_models(self, item: Json) -> bool:
        return item.get("role") in ("assistant", "model")

    def new_text_parts(self) -> list[TextPart]:
        users = (message for message in self.new_messages() if message.get("role") == "user")
        return [part for new in users for part in text_parts_in("user", new, self.CONTENT_KEY)]

    def new_tool_results(self) -> list[ToolUse]:
        """The calls whose results the model has yet to see."""
        messages = self.new_messages()
        parts = [part for message in messages for part in objects(message.get(self.CONTENT_KEY))]
        inner = objects([part.get("functionResponse") for part in parts])
        holders = set(map(id, (*messages, *parts, *inner)))
        return [
            use
            for use in self.uses[-len(holders) :]
            if use.also_named and id(use.also_named[0]) in holders
        ]

    @abstractmethod
    def _instructions(self) -> list[TextPart]: ...

    def text_parts(self, *, latest_first: bool = False) -> Iterator[TextPart]:
        """What the `user` and the `assistant` said, tool calls and results aside."""
        step = -1 if latest_first else 1
        for message in each_object(self.body.get(self.HISTORY_KEY), step):
            if (role := self._role_of(message)) in ("user", "assistant"):
                yield from text_parts_in(role, message, self.CONTENT_KEY)[::step]

    def _role_of(self, message: Json) -> Any:
        return message.get("role")

    @abstractmethod
    def tool_uses(self) -> list[ToolUse]: ...

    @cached_property
    def uses(self) -> list[ToolUse]:
        return self.tool_uses()

    def tools(self) -> dict[str, str]:
        """The description of each tool on offer, by name."""
        return {
            tool["name"]: str(tool.get("description", ""))
            for tool in self._tool_declarations()
            if isinstance(tool.get("name"), str)
        }

    @cached_property
    def conversation(self) -> Conversation:
        """The request in neutral form. Raises UntranslatableError."""
        with as_untranslatable():
            conversation = self._decode(self.body).tidy()
        conversation.tools, conversation.stream = self.portable_tools, self.stream
        return conversation

    @cached_property
    def portable_tools(self) -> list[Tool]:
        """Raises UntranslatableError, at far less cost than `conversation`, for most that do."""
        with as_untranslatable():
            return self._decode_tools(self.body)

    @cached_property
    def media(self) -> list[Media]:
        if not self._may_have_media():
            return []
        with suppress(UntranslatableError), as_untranslatable():
            return self._decode(self.body).media()
        return []

    @property
    def max_output(self) -> int | None:
        """The request's own limit on output tokens."""
        with suppress(UntranslatableError), as_untranslatable():
            tokens = self._decode(self.body | {self.HISTORY_KEY: []}).max_output
            return tokens if isinstance(tokens, int) and tokens > 0 else None
        return None

    @property
    def edit_count(self) -> int:
        return len(self._edits)

    def set_text(self, part: TextPart, text: str) -> None:
        if text != part.text:
            self._set(part.holder, part.key, text)

    def set_call(self, use: ToolUse, call: Call) -> None:
        as_text = isinstance(use.holder.get(use.arguments_key), str)
        arguments = dumps(call.arguments).decode() if as_text else call.arguments
        self._set(use.holder, use.arguments_key, arguments)
        for named in (use.holder, *use.also_named):
            if "name" in named:
                self._set(named, "name", call.name)

    def set_result(self, use: ToolUse, text: str) -> None:
        holder, key = use.result_holder, use.result_key
        if holder is None:
            return
        # The last part stays, since a cache marker sits on it.
        *others, last = text_parts_in("tool", holder, key) or [TextPart("tool", holder, key)]
        self._set(last.holder, last.key, text)
        if dropped := {id(part.holder) for part in others}:
            self._set(holder, key, [part for part in holder[key] if id(part) not in dropped])

    def add_instructions(self, text: str) -> None:
        """To the end of the system prompt, if there is one."""
        for last in self._instructions()[-1:]:
            self.set_text(last, f"{last.text}\n\n{text}")

    def add_tool(self, tool: Tool) -> None:
        """For a request that offers some already."""
        self._set(self.body, "tools", [*self.body["tools"], self._declared(tool)])

    def drop(self, use: ToolUse) -> None:
        """Take a call and its result out of the history, with any message that leaves empty."""
        gone = [use.holder, *use.also_named[:1]]

        def is_gone(item: Any) -> bool:
            inner = [item, *item.values()] if isinstance(item, dict) else []
            return any(value is holder for value in inner for holder in gone)

        def stays(message: Json) -> bool:
            for key in (self.CONTENT_KEY, "tool_calls"):
                if isinstance(parts := message.get(key), list) and any(map(is_gone, parts)):
                    self._set(message, key, [part for part in parts if not is_gone(part)])
                    return any(part != {"text": ""} for part in message[key])
            return not is_gone(message)

        history = objects(self.body[self.HISTORY_KEY])
        self._set(self.body, self.HISTORY_KEY, list(filter(stays, history)))
        self.uses = [other for other in self.uses if other is not use]

    def undo_edits(self, keep: int) -> None:
        """Take back all edits but the first `keep`."""
        while len(self._edits) > keep:
            holder, key, old = self._edits[-1]
            self._set(holder, key, old)
            del self._edits[-2:]
        vars(self).pop("uses", None)

    def _set(self, holder: Json, key: str, value: Any) -> None:
        self._edits.append((holder, key, holder.get(key, _ABSENT)))
        holder[key] = value
        if value is _ABSENT:
            del holder[key]
        for cached in ("conversation", "portable_tools", "_edited_size"):
            vars(self).pop(cached, None)

    @staticmethod
    @abstractmethod
    def _declared(tool: Tool) -> Json: ...

    @staticmethod
    @abstractmethod
    def _decode(body: Json) -> Conversation: ...

    @staticmethod
    @abstractmethod
    def _decode_tools(body: Json) -> list[Tool]: ...

    def _may_have_media(self) -> bool:
        return any(map(self.raw_contains, self.MEDIA_WORDS))

    def _tool_declarations(self) -> list[Json]:
        return objects(self.body.get("tools"))


@contextmanager
def as_untranslatable() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, RecursionError) as error:
        raise UntranslatableError("a part lacks the form that its API describes") from error


def each_object(value: Any, step: int) -> Iterator[Json]:
    """Lazily, as most callers want only the first of thousands."""
    items = value if isinstance(value, list) else []
    return (item for item in (items if step > 0 else reversed(items)) if isinstance(item, dict))


def leading_instructions(messages: Any) -> list[TextPart]:
    """The system prompt of the APIs that put it at the head of the messages."""
    found = []
    for message in messages if isinstance(messages, list) else ():
        if not isinstance(message, dict) or message.get("role") not in ("system", "developer"):
            break
        found += text_parts_in("system", message, "content")
    return found
