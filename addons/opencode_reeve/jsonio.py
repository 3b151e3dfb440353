"""JSON as model APIs and their JavaScript clients write it."""

import json
from typing import Any

import msgspec

type Json = dict[str, Any]


def loads(data: bytes | str) -> Any:
    """Parse JSON, or raise ValueError."""
    try:
        try:
            return msgspec.json.decode(data)
        except (msgspec.DecodeError, UnicodeError):
            # JavaScript sends a lone surrogate after cutting a string. msgspec refuses those.
            return json.loads(data)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None


def dumps(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.dumps(value, separators=(",", ":")).encode()


def as_object(value: Any) -> Json | None:
    """The object that `value` is, or holds as JSON text. None for anything else."""
    if isinstance(value, str | bytes):
        try:
            value = loads(value)
        except ValueError:
            return None
    return value if isinstance(value, dict) else None


def objects(value: Any) -> list[Json]:
    """The objects in a list. A field that is absent or has another shape holds none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
