"""What to do about a failure. The status alone misleads, so the body is read first."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from ..dialects import ApiError
from ..providers.credentials import Credential
from .retry_after import parse_retry_after


class Action(Enum):
    """What a failure means for the other targets, and which cooldown it starts."""

    NEXT = auto()  # this request cannot be served there; others may
    LARGER_WINDOW = auto()
    COOL_MODEL = auto()  # whichever key asks
    COOL_TARGET = auto()  # this model with this key
    COOL_FREE = auto()  # this key's free models
    COOL_CREDENTIAL = auto()
    BAD_REQUEST = auto()  # the client's to fix, unless Reeve rewrote it
    CLIENT = auto()  # no other target should be tried


@dataclass(frozen=True)
class Failure:
    """Why an attempt failed, and what follows from that."""

    cause: str  # in Reeve's words: a provider's message may quote the prompt or the key
    action: Action
    wait_seconds: float | None = None
    transient: bool = False  # the same target may well answer a second try
    code: str | None = None  # the provider's name for the cause
    permanent: bool = False  # waiting will not end it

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
    permanent: bool = False


UNKNOWN_MODEL = "unknown model"

_DAY = 86_400.0
_LONG = 600.0

# The first rule that matches wins: by code, then by wording, then by status.
_RULES = (
    _Rule(
        "context overflow",
        Action.LARGER_WINDOW,
        codes="context_length_exceeded request_too_large model_context_window_exceeded",
        words=r"prompt (is )?too long|input token count.{0,40} exceeds|maximum context length"
        r"|exceeds? the (available )?context (window|size)|maximum prompt length"
        r"|input is too long|exceeded model token limit|reduce the length of the messages",
        statuses=(413,),
    ),
    _Rule("free limit", Action.COOL_FREE, words=r"free-models-per-"),
    _Rule("no free access", Action.COOL_FREE, codes="FreeTierError", permanent=True),
    _Rule(
        "out of credit",
        Action.COOL_CREDENTIAL,
        codes="insufficient_quota credit_balance_exhausted billing_error CreditsError 1113 "
        "enforced_spend_limit_reached",
        words=r"credit balance is too low|insufficient balance|spend limit|API usage limits",
        statuses=(402,),
        permanent=True,
    ),
    _Rule("plan limit", Action.COOL_CREDENTIAL, codes="usage_limit_reached"),
    _Rule(
        UNKNOWN_MODEL,
        Action.COOL_TARGET,
        codes="model_not_found invalid_model ModelError",
        words=r"not a valid model ID|supported API model names|model not found",
        statuses=(404,),
        wait_seconds=_LONG,
        permanent=True,
    ),
    _Rule(
        "key refused",
        Action.COOL_CREDENTIAL,
        codes="invalid_api_key authentication_error API_KEY_INVALID",
        words=r"incorrect API key",
        statuses=(401,),
        permanent=True,
    ),
    _Rule(
        "the model cannot take this request",
        Action.NEXT,
        codes="tool_use_failed",
        words=r"support (tool use|image input)|unknown variant|image input is not supported",
        permanent=True,
    ),
    _Rule(
        "refused by moderation",
        Action.CLIENT,
        codes="content_filter content_policy_violation invalid_prompt",
        words=r"requires moderation|was flagged",
        permanent=True,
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
        Action.COOL_MODEL,
        codes="overloaded_error server_is_overloaded UNAVAILABLE",
        statuses=(503, 529),
    ),
    _Rule("forbidden", Action.COOL_TARGET, statuses=(403,), permanent=True),
    _Rule("server error", Action.COOL_MODEL, statuses=(408, 409, *range(500, 600))),
)
_OVERFLOW = _RULES[0]
_BAD_REQUEST = _Rule("bad request", Action.BAD_REQUEST, permanent=True)
_CODE = re.compile(r"[\w.-]{1,48}", re.ASCII)


def classify_error(
    status: int,
    error: ApiError,
    headers: Mapping[str, str],
    credential: Credential,
    also_retried: Collection[int] = (),
) -> Failure:
    """Of an error response. `status` is 200 for an error inside a response that began well."""
    inside = status < 300
    if inside:
        status = error.status or (400 if "invalid_request_error" in error.codes else 500)
    rule = _rule_for(status, error)
    action = rule.action
    if status == 413 and rule.cause == "rate limit":
        action = Action.NEXT  # Groq: this one request is larger than a minute's budget
    if status == 401 and credential.subscription:
        action = Action.CLIENT  # so that the user signs in again
    elif action in (Action.CLIENT, Action.BAD_REQUEST) and status in also_retried:
        action = Action.COOL_TARGET
    # A response that began well has headers about some other moment.
    hint = parse_retry_after(error, {} if inside else headers, limited=status == 429)
    if any("PerDay" in quota for quota in error.quotas):
        hint = _DAY  # Gemini asks for seconds even then
    # Only a plain name is repeated, and none that could be a piece of the key.
    secret = credential.secret or "\0"
    names = filter(_CODE.fullmatch, error.codes)
    code = next((name for name in names if name not in secret and secret not in name), None)
    transient = status >= 500 and action is Action.COOL_MODEL
    permanent = rule.permanent and not (hint and status == 402)
    return Failure(rule.cause, action, hint or rule.wait_seconds, transient, code, permanent)


def _rule_for(status: int, error: ApiError) -> _Rule:
    if status == 400 and error.is_blank:
        return _OVERFLOW  # as Mistral and Cerebras report it
    for rule in _RULES:
        if not set(error.codes).isdisjoint(rule.codes.split()):
            return rule
    for rule in _RULES:
        if rule.words and re.search(rule.words, error.message, re.IGNORECASE):
            return rule
    return next((rule for rule in _RULES if status in rule.statuses), _BAD_REQUEST)
