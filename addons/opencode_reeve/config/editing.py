"""Edits to JSONC text that leave every other byte, and every comment, where it was."""

import json
import re
from typing import Any

from .jsonc import KeyPath, Span, comments, is_comment_key, spans

_LINE_WIDTH = 100
_ABSENT = object()
_REST_OF_LINE = re.compile(r"[ \t]*(?://[^\r\n]*|/\*[^\r\n]*?\*/)?")
_REMARK_TO_LINE_END = re.compile(rf"{_REST_OF_LINE.pattern}(?=\r?\n)")


def with_value(text: str, keys: KeyPath, value: Any) -> str:
    """Set a value, and make the objects on the way to it. An index may be one past the end."""
    found = {span.keys: span for span in spans(text)}
    if not found:
        newline = _newline(text)
        ended = not text.strip("\ufeff") or text.endswith("\n")
        return with_value(f"{text}{'' if ended else newline}{{}}{newline}", keys, value)
    while keys and keys not in found and not _holds(text, found.get(keys[:-1]), keys[-1]):
        keys, value = keys[:-1], {keys[-1]: value} if isinstance(keys[-1], str) else [value]
    if span := found.get(keys):
        written = _written(value, text, _indent(text, span.start))
        return _replaced(text, span.value_start, span.end, written)
    members = [span for span in found.values() if span.keys and span.keys[:-1] == keys[:-1]]
    label = f"{_json(keys[-1])}: " if isinstance(keys[-1], str) else ""
    return _appended(text, found[keys[:-1]], members[-1] if members else None, label, value)


def without(text: str, keys: KeyPath) -> str:
    """Take a member out. It undoes `with_value`'s adding of one."""
    every = spans(text)
    span = next((other for other in every if other.keys == keys), None)
    if span is None:
        return text
    parent = next(other for other in every if other.keys == keys[:-1])
    earlier = [
        other
        for other in every
        if other.keys and other.keys[:-1] == keys[:-1] and other.start < span.start
    ]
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


def _holds(text: str, span: Span | None, key: str | int) -> bool:
    return span is not None and text[span.value_start] == ("{" if isinstance(key, str) else "[")


def _replaced(text: str, start: int, end: int, new: str) -> str:
    """The comments in what is replaced stay, ahead of what takes its place."""
    ending = _newline(text) + _indent(text, start)
    kept = "".join(f"{comment[0]}{ending}" for comment in comments(text[start:end]))
    return text[:start] + kept + new + text[end:]


def _appended(text: str, parent: Span, last: Span | None, label: str, value: Any) -> str:
    newline, outer = _newline(text), _indent(text, parent.start)
    if last is None:
        indent, at = outer + _step(text), parent.value_start + 1
        inside = text[at : parent.end - 1]
        at += len(inside.rstrip())
        closing = "" if "\n" in text[at : parent.end] else newline + outer
        member = f"{newline}{indent}{label}{_written(value, text, indent)}"
        return text[:at] + member + closing + text[at:]
    at = last.comma_end or last.end
    before, after = ("", ",") if last.comma_end else (",", "")
    if "\n" not in text[parent.value_start : last.start] or "\n" not in text[at : parent.end]:
        written = _written(value, text, _indent(text, at))
        return f"{text[:at]}{before} {label}{written}{after}{text[at:]}"
    indent, remark = _indent(text, last.start), _REST_OF_LINE.match(text, at)
    rest = remark.end() if remark and text[remark.end()] in "\r\n" else at
    member = f"{newline}{indent}{label}{_written(value, text, indent)}{after}"
    return f"{text[:at]}{before}{text[at:rest]}{member}{text[rest:]}"


def _written(value: Any, text: str, indent: str) -> str:
    if len(flat := _json(value)) + len(indent) < _LINE_WIDTH - 20:
        return flat
    return _json(value, _step(text)).replace("\n", _newline(text) + indent)


def _json(value: Any, indent: str | None = None) -> str:
    written = json.dumps(value, indent=indent, ensure_ascii=False)
    # JSON5 reads these two as line ends.
    return written.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def _indent(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    found = re.search(r"\n([ \t]+)\S", text)
    return found[1] if found else "  "


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def with_changes(text: str, keys: KeyPath, old: Any, new: Any) -> str:
    """Make the value at `keys` into `new`, touching only the members that differ."""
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
    places = [span for span in spans(text) if span.keys and span.keys[:-1] == keys]
    remarks = [_REMARK_TO_LINE_END.match(text, span.comma_end or span.end) for span in places]
    has_own_lines = all(remarks)
    pieces = [
        (item, text[span.start : span.end], remark[0] if remark else "")
        for item, span, remark in zip(items, places, remarks, strict=True)
    ]
    for span, remark, item in reversed(list(zip(places, remarks, new, strict=True))):
        _, written, comment = pieces.pop(
            max(at for at, piece in enumerate(pieces) if piece[0] == item)
        )
        if remark and has_own_lines:
            text = text[: remark.start()] + comment + text[remark.end() :]
        text = text[: span.start] + written + text[span.end :]
    return text
