"""How long a provider says to wait, in any of the forms that providers use."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

from ..dialects import ApiError

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}
_NUMBER = r"\d{1,15}(?:\.\d{1,15})?"
_TERM = re.compile(rf"({_NUMBER}) ?(ms|millis|s|m|h|d)[a-z]*")
_IN_TEXT = re.compile(rf"(?:try again|retry|resets?) (?:in|after) ((?:{_TERM.pattern} ?)+)")
_RESET_HEADER = re.compile(r"(x|anthropic)-ratelimit-(.+-)?reset(-.+)?")
_EPOCH_SECONDS = 1e9  # a number this large is a time, not a wait


def parse_retry_after(
    error: ApiError, headers: Mapping[str, str], *, limited: bool
) -> float | None:
    """Rate limit headers come with any response, so they count only if `limited`."""
    known = {name.lower(): value for name, value in headers.items()} | error.headers
    in_text = _IN_TEXT.search(error.message.lower())
    return (
        _seconds(error.wait)
        or (_seconds(known.get("retry-after-ms")) or 0) / 1000
        or _seconds(known.get("retry-after"))
        or _seconds(in_text and in_text[1])
        or (_until_reset(known) if limited else None)
    )


def _until_reset(headers: dict[str, str]) -> float | None:
    """There is a header for each rate limit. The one that is spent says when to come back."""
    resets = list(filter(_RESET_HEADER.fullmatch, headers))
    spent = [name for name in resets if headers.get(name.replace("reset", "remaining")) == "0"]
    return max((_seconds(headers[name]) or 0 for name in spent or resets), default=0) or None


def _seconds(text: str | None) -> float | None:
    text = (text or "").strip()[:100]
    if re.fullmatch(_NUMBER, text):
        number = float(text)
        seconds = number / 1000 if number > 1e12 else number
        return seconds if seconds < _EPOCH_SECONDS else _until(seconds)
    if text and not _TERM.sub("", text).strip():
        return sum(float(n) * _UNITS.get(unit, _UNITS["ms"]) for n, unit in _TERM.findall(text))
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError, OSError):
            return _until(parse(text).timestamp())
    return None


def _until(moment: float) -> float:
    return max(moment - time.time(), 0)
