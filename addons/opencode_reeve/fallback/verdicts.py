"""What to do about a failure. The status alone misleads, so the body is judged first."""

import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import NamedTuple

from ..dialects import ApiError
from ..providers.credentials import Credential


class Action(Enum):
    NEXT = auto()  # this request cannot be served there; others may
    LARGER_WINDOW = auto()
    COOL_TARGET = auto()
    COOL_CREDENTIAL = auto()
    CLIENT = auto()  # no other target would do better


@dataclass(frozen=True)
class Failure:
    cause: str  # in Reeve's words: a provider's message may quote the prompt or the key
    action: Action
    wait_seconds: float | None = None
    transient: bool = False  # the same target may well answer a second try
    code: str | None = None  # the provider's name for the cause

    @property
    def reason(self) -> str:
        return f"{self.cause} ({self.code})" if self.code else self.cause


class _Rule(NamedTuple):
    cause: str
    action: Action
    codes: str = ""
    words: str = ""
    statuses: Collection[int] = ()
    wait_seconds: float | None = None


_LONG = 600.0

# The first rule that matches wins: by code, then by wording, then by status.
_RULES = (
    _Rule(
        "context overflow",
        Action.LARGER_WINDOW,
        codes="context_length_exceeded request_too_large model_context_window_exceeded",
        words=r"prompt (is )?too long|input token count.{0,40} exceeds|maximum context length"
        r"|exceeds? the (available )?context (window|size)|maximum prompt length",
        statuses=(413,),
    ),
    _Rule(
        "out of credit",
        Action.COOL_CREDENTIAL,
        codes="insufficient_quota credit_balance_exhausted billing_error CreditsError 1113 "
        "enforced_spend_limit_reached usage_limit_reached",
        words=r"credit balance is too low|insufficient balance|spend limit|API usage limits",
        statuses=(402,),
    ),
    _Rule(
        "unknown model",
        Action.COOL_TARGET,
        codes="model_not_found invalid_model ModelError",
        words=r"not a valid model ID|supported API model names|model not found",
        statuses=(404,),
        wait_seconds=_LONG,
    ),
    _Rule(
        "key refused",
        Action.COOL_CREDENTIAL,
        codes="invalid_api_key authentication_error API_KEY_INVALID FreeTierError",
        words=r"incorrect API key",
        statuses=(401,),
    ),
    _Rule(
        "the model cannot take this request",
        Action.NEXT,
        codes="tool_use_failed",
        words=r"support tool use|unknown variant|image input is not supported",
    ),
    _Rule(
        "refused by moderation",
        Action.CLIENT,
        codes="content_filter content_policy_violation invalid_prompt",
        words=r"requires moderation|was flagged",
    ),
    _Rule(
        "rate limit",
        Action.COOL_TARGET,
        codes="rate_limit_exceeded rate_limit_error slow_down RESOURCE_EXHAUSTED "
        "FreeUsageLimitError",
        statuses=(429,),
    ),
    _Rule(
        "overloaded",
        Action.COOL_TARGET,
        codes="overloaded_error server_is_overloaded UNAVAILABLE",
        statuses=(503, 529),
    ),
    _Rule("forbidden", Action.COOL_TARGET, statuses=(403,)),
    _Rule("server error", Action.COOL_TARGET, statuses=(408, 409, *range(500, 600))),
)
_BAD_REQUEST = _Rule("bad request", Action.CLIENT)
_CODE = re.compile(r"[\w.-]{1,48}", re.ASCII)


def judge(
    status: int,
    error: ApiError,
    headers: Mapping[str, str],
    credential: Credential,
    also_retried: Collection[int] = (),
) -> Failure:
    """Judge an error reply. `status` is 200 for an error inside a reply that began well."""
    inside = status < 300
    if inside:
        status = error.status or (400 if "invalid_request_error" in error.codes else 500)
    rule = _rule_for(status, error)
    action = rule.action
    if status == 413 and rule.cause == "rate limit":
        action = Action.NEXT  # Groq: this one request is larger than a minute's budget
    if status == 401 and credential.subscription:
        action = Action.CLIENT  # so that the user signs in again
    elif action is Action.CLIENT and status in also_retried:
        action = Action.COOL_TARGET
    wait = _duration(error.wait) or (None if inside else _retry_after(headers)) or rule.wait_seconds
    # Only a plain name is repeated, and none that could be a piece of the key.
    secret = credential.secret or "\0"
    names = (
        it for it in error.codes if _CODE.fullmatch(it) and it not in secret and secret not in it
    )
    transient = status >= 500 and action is Action.COOL_TARGET
    return Failure(rule.cause, action, wait, transient, next(names, None))


def _rule_for(status: int, error: ApiError) -> _Rule:
    for rule in _RULES:
        if not set(error.codes).isdisjoint(rule.codes.split()):
            return rule
    for rule in _RULES:
        if rule.words and re.search(rule.words, error.message, re.IGNORECASE):
            return rule
    return next((rule for rule in _RULES if status in rule.statuses), _BAD_REQUEST)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    if milliseconds := _duration(headers.get("retry-after-ms")):
        return milliseconds / 1000
    value = headers.get("retry-after", "")
    with suppress(ValueError, OverflowError):
        return _duration(value) or max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return None


def _duration(text: str | None) -> float | None:
    found = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)s?", (text or "").strip())
    return float(found[1]) if found else None
