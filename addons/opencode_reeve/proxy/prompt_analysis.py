"""What fills a turn's context, and why its cache was missed."""

import os
from collections import Counter

from cachetools import LRUCache

from ..dialects import Request, UntranslatableError
from ..dialects.conversation import Media
from ..jsonio import dumps

_MOST_SESSIONS = 32
_EXCERPT = 40
_LARGEST_SHOWN = 8

type PromptPart = tuple[str, str, str]  # what it counts as, where it is, and its text


def parts_of(request: Request) -> list[PromptPart]:
    """In the order in which providers cache a prompt. Raises UntranslatableError."""
    conversation, names = request.conversation, dict[str, str]()
    found = [
        ("tools", f"the tool {tool.name}", dumps(tool).decode()) for tool in conversation.tools
    ]
    found += [("system", "the system prompt", text) for text in conversation.system]
    for number, message in enumerate(conversation.messages, 1):
        for result in message.results:
            name = names.get(result.id)
            found.append((f"{name} results", f"message {number}, a result of {name}", result.text))
        for part in message.content:
            text = f"[{part.mime} {part.name or ''}]" if isinstance(part, Media) else part
            found.append((message.role, f"message {number}, from the {message.role}", text))
        for call in message.calls:
            names[call.id] = call.name
            found.append(
                ("calls", f"message {number}, a call of {call.name}", f"{call.name} {call.as_text}")
            )
    return found


class PromptAnalyzer:
    def __init__(self) -> None:
        self._turns: LRUCache[str, tuple[list[PromptPart], str, int]] = LRUCache(_MOST_SESSIONS)

    def describe(
        self, request: Request, session: str | None, model: str, tokens: tuple[int, int] | None
    ) -> list[str]:
        """`tokens` are the prompt's, and those of them that came from the cache."""
        try:
            parts = parts_of(request)
        except UntranslatableError as reason:
            return [f"context: not shown, as {reason}"]
        sizes = Counter[str]()
        for kind, _, text in parts:
            sizes[kind] += len(text)
        total = sizes.total() or 1
        shares = (
            f"{kind} {size / 1000:.1f} ({size / total:.0%})"
            for kind, size in sizes.most_common(_LARGEST_SHOWN)
        )
        lines = [f"context, in 1,000 characters: {', '.join(shares)}"]
        if session and tokens:
            before = self._turns.get(session)
            self._turns[session] = parts, model, tokens[0]
            if before and tokens[1] < min(before[2], tokens[0]) / 2:
                is_same = before[1] == model
                why = _difference(before[0], parts) if is_same else f"the model was {before[1]}"
                lines.append(f"cache missed, {tokens[1]} of {tokens[0]} tokens read: {why}")
        return lines


def _difference(before: list[PromptPart], now: list[PromptPart]) -> str:
    for (_, _, old), (_, place, new) in zip(before, now, strict=False):
        if old != new:
            at = len(os.path.commonprefix([old, new]))  # noqa: RUF071
            around = slice(max(at - _EXCERPT, 0), at + _EXCERPT)
            change = f"{old[around]!r} became {new[around]!r}"
            return f"the prompt first differs in {place}, at {at}: {change}"
    return "the prompt starts the same, so the cache had expired, or this provider has none"
