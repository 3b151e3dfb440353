"""Vertex can stream a call's arguments as patches, each a JSON path and a value."""

import re
from typing import Any

from ...jsonio import Json

_STEP = re.compile(r"\.([^.\[]+)|\[(\d{1,6})\]|\[['\"](.*?)['\"]\]")
_VALUES = ("stringValue", "numberValue", "boolValue")


def apply(arguments: Json, patch: Json) -> None:
    found = _STEP.findall(patch["jsonPath"])
    steps = [int(index) if index else name or quoted for name, index, quoted in found]
    holder: Any = arguments
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        if isinstance(holder, list):
            holder += [None] * (int(step) + 1 - len(holder))
        current = holder[step] if isinstance(holder, list) else holder.get(step)
        if following is None:
            value = next((patch[key] for key in _VALUES if key in patch), None)
            both_text = isinstance(current, str) and isinstance(value, str)
            holder[step] = current + value if both_text else value
        else:
            holder[step] = current or ([] if isinstance(following, int) else {})
            holder = holder[step]
