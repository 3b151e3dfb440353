"""Edits to JSONC text that leave every other byte, and every comment, where it was."""

import json
import re
from collections.abc import Iterable
from typing import Any

from .jsonc import KeyPath, Span, comments, is_comment_key, spans

_LINE_WIDTH = 100
_ABSENT = object()
_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\r\n]*|/\*[^\r\n]*?\*/)?")
_COMMENT_TO_LINE_END = re.compile(rf"{_REST_OF_LINE.pattern}(?=\r?\n)")


def with_value(text: str, keys: KeyPath, value: Any) -> str:
    """Set a value, and make the objects on the way to it. An index may be one past the end."""
    found = {span.keys: span for span in spans(text)}
    if not found:
        newline = _newline(text)
        ended = not text.strip("\ufeff") or text.endswith("\n")
        return with_value(f"{text}{'' if ended else newline}{{}}{newline}", keys, value)
    while keys and keys not in found and not _can_hold(text, found.get(keys[:-1]), keys[-1]):
        keys, value = keys[:-1], {keys[-1]: value} if isinstance(keys[-1], str) else [value]
    if span := found.get(keys):
        written = _formatted(value, text, _indent(text, span.start))
        return _replaced(text, span.value_start, span.end, written)
    members = _members(found.values(), keys[:-1])
    label = f"{_json(keys[-1])}: " if isinstance(keys[-1], str) else ""
    return _appended(text, found[keys[:-1]], members[-1] if members else None, label, value)


def without(text: str, keys: KeyPath) -> str:
    """Remove a member. If `with_value` added it, this restores the text exactly."""
    every = spans(text)
    span = next((other for other in every if other.keys == keys), None)
    if span is None:
        return text
    parent = next(other for other in every if other.keys == keys[:-1])
    earlier = [other for other in _members(every, keys[:-1]) if other.start < span.start]
    start, end = span.start, span.comma_end or span.end
    before = text[:start].rstrip(" \t")
    if comments(text[start:end]):
        pass  # they stay, on this line
    elif not before.endswith("\n"):
        start = len(before)
    elif re.match(r"[ \t]*\r?\n", text[end:]):
        start = len(before.removesuffix("\n").removesuffix("\r"))
    edited = _replaced(text, start, end, "")
    if earlier and not span.comma_end and (comma_end := earlier[-1].comma_end):
        return edited[: comma_end - 1] + edited[comma_end:]
    inside = slice(parent.value_start + 1, parent.end - 1 - (len(text) - len(edited)))
    return edited if edited[inside].strip() else edited[: inside.start] + edited[inside.stop :]


def _members(every: Iterable[Span], parent: KeyPath) -> list[Span]:
    return [span for span in every if span.keys and span.keys[:-1] == parent]


def _can_hold(text: str, span: Span | None, key: str | int) -> bool:
    return span is not None and text[span.value_start] == ("{" if isinstance(key, str) else "[")


def _replaced(text: str, start: int, end: int, new: str) -> str:
    """Comments in the replaced text are kept, ahead of the new text."""
    ending = _newline(text) + _indent(text, start)
    kept = "".join(f"{comment[0]}{ending}" for comment in comments(text[start:end]))
    return text[:start] + kept + new + text[end:]


def _appended(text: str, parent: Span, last: Span | None, label: str, value: Any) -> str:
    newline, outer = _newline(text), _indent(text, parent.start)
    if last is None:
        indent, at = outer + _indent_unit(text), parent.value_start + 1
        inside = text[at : parent.end - 1]
        at += len(inside.rstrip())
        closing = "" if "\n" in text[at : parent.end] else newline + outer
        member = f"{newline}{indent}{label}{_formatted(value, text, indent)}"
        return text[:at] + member + closing + text[at:]
    at = last.comma_end or last.end
    before, after = ("", ",") if last.comma_end else (",", "")
    if "\n" not in text[parent.value_start : last.start] or "\n" not in text[at : parent.end]:
        written = _formatted(value, text, _indent(text, at))
        return f"{text[:at]}{before} {label}{written}{after}{text[at:]}"
    indent, trailer = _indent(text, last.start), _REST_OF_LINE.match(text, at)
    rest = trailer.end() if trailer and text[trailer.end()] in "\r\n" else at
    member = f"{newline}{indent}{label}{_formatted(value, text, indent)}{after}"
    return f"{text[:at]}{before}{text[at:rest]}{member}{text[rest:]}"


def _formatted(value: Any, text: str, indent: str) -> str:
    if len(flat := _json(value)) + len(indent) < _LINE_WIDTH - 20:
        return flat
    return _json(value, _indent_unit(text)).replace("\n", _newline(text) + indent)


def _json(value: Any, indent: str | None = None) -> str:
    written = json.dumps(value, indent=indent, ensure_ascii=False)
    # JSON5 reads these two as line ends.
    return written.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _indent_unit(text: str) -> str:
    found = re.search(r"\n([ \t]+)\S", text)
    return found[1] if found else "  "


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def with_changes(text: str, keys: KeyPath, old: Any, new: Any) -> str:
    """Change the value at `keys` to `new`, touching only the members that differ."""
    if old == new:
        return text
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old.keys() - new.keys():
            text = text if is_comment_key(key) else without(text, (*keys, key))
        for key, value in new.items():
            text = with_changes(text, (*keys, key), old.get(key, _ABSENT), value)
        return text
    if isinstance(old, list) and isinstance(new, list):
        return _with_items(text, keys, old, new)
    return with_value(text, keys, new)


def _with_items(text: str, keys: KeyPath, old: list[Any], new: list[Any]) -> str:
    items, missing = list(old), list(new)
    for at in reversed(range(len(old))):
        if old[at] in missing:
            missing.remove(old[at])
        else:
            text = without(text, (*keys, at))
            del items[at]
    for item in missing:
        text = with_value(text, (*keys, len(items)), item)
        items.append(item)
    # An item that moves takes the comment on its line along.
    places = _members(spans(text), keys)
    trailers = [_COMMENT_TO_LINE_END.match(text, span.comma_end or span.end) for span in places]
    has_own_lines = all(trailers)
    pieces = [
        (item, text[span.start : span.end], trailer[0] if trailer else "")
        for item, span, trailer in zip(items, places, trailers, strict=True)
    ]
    for span, trailer, item in reversed(list(zip(places, trailers, new, strict=True))):
        last_match = max(at for at, piece in enumerate(pieces) if piece[0] == item)
        _, written, comment = pieces.pop(last_match)
        if trailer and has_own_lines:
            text = text[: trailer.start()] + comment + text[trailer.end() :]
        text = text[: span.start] + written + text[span.end :]
    return text
