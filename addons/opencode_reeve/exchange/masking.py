"""Keeps credentials out of the prompts that go to a host other than the one requested."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote, urlsplit

from ..dialects import Dialect
from ..fallback.attempt import Attempt
from ..fallback.targets import Target
from ..jsonio import dumps, loads
from ..pipeline.step import Step
from ..providers.credentials import is_public_header, is_secret_name, looks_secret
from ..providers.registry import Registry
from ..transport.messages import HttpRequest

# One mark for all: a name could differ after a restart, and a hash would let a password be guessed.
MARK = "[credential masked by Reeve]"

# The password of a URL, or a token in its user's place. A proxy's URL may lack the scheme.
_IN_URL = re.compile(r"(?:://(?:[^\s/:@]*:)?|^[^\s/:@]+:)([^\s/]+)@")
_AUTH_SCHEME = re.compile(r"^(bearer|basic|token) +", re.IGNORECASE)
_NEVER_ESCAPED = re.compile(r"[\w.-]+", re.ASCII)
_BACKSLASHES = r"(?:\\(?:u005[cC])?){1,8}"  # they double with each level of JSON within JSON


class MaskCredentials(Step):
    on_error = "refuse"
    sees_own_requests = True

    def on_send(self, attempt: Attempt, http: HttpRequest) -> HttpRequest:
        ctx = self.ctx
        return masked(http, attempt.target, ctx.requested, ctx.received, ctx.chains.registry)


def masked(
    http: HttpRequest, target: Target, requested: Target, sent: HttpRequest, registry: Registry
) -> HttpRequest:
    """`http` as `target` may get it. `sent` is the client's request, to `requested`."""
    if target is requested or _recipient(target) == _recipient(requested):
        return http
    values = {_AUTH_SCHEME.sub("", key.strip()) for key in _known(requested, sent, registry) if key}
    # A gateway may be told the model in a header, and it must still find that in the body.
    secrets = (value for value in values if looks_secret(value) and value not in target.ref)
    body = mask(http.body, secrets, target.dialect)
    return http if body is http.body else http.with_body(body)


def mask(body: bytes, secrets: Iterable[str], dialect: Dialect) -> bytes:
    """A JSON body is parsed only if it may hold a secret, and written anew only if it does."""
    # The longest first, as one may hold another.
    in_order = sorted(secrets, key=lambda secret: (-len(secret), secret))
    anchors = ((_anchor(secret), secret) for secret in in_order)
    found = [(anchor, _spellings(secret)) for anchor, secret in anchors if anchor.encode() in body]
    if not found:
        return body
    shortest, count = len(in_order[-1]), 0

    def in_text(text: str) -> str:
        nonlocal count
        for anchor, spellings in found if len(text) >= shortest else ():
            if anchor in text:
                text, replaced = spellings.subn(MARK, text)
                count += replaced
        return text

    def in_value(value: Any) -> Any:
        if isinstance(value, str):
            return in_text(value)
        if isinstance(value, list):
            return list(map(in_value, value))
        # Signed reasoning goes only to the host that wrote it, which refuses it once changed.
        if isinstance(value, dict) and not dialect.is_signed_reasoning(value):
            return {in_text(key): in_value(item) for key, item in value.items()}
        return value

    edited = in_value(loads(body))
    return dumps(edited) if count else body


def _recipient(target: Target) -> tuple[str, str]:
    """One gateway's address may lead to several providers."""
    return target.provider, urlsplit(target.base_url).netloc


def _known(requested: Target, sent: HttpRequest, registry: Registry) -> Iterator[str | None]:
    yield requested.credential.secret
    yield from (value for name, value in sent.headers.items() if is_secret_name(name))
    for name, provider in registry.providers.items():
        if provider.in_use:
            yield from (key.secret for key in registry.keys(name).usable)
    for account in registry.accounts.values():
        yield from (account.config_key, account.stored_key, *account.login_tokens)
        yield from (value for name, value in account.headers.items() if not is_public_header(name))
    for name, value in registry.env.items():
        if is_secret_name(name):
            yield value
        for password in _IN_URL.findall(value):
            yield from (password, unquote(password))


def _anchor(secret: str) -> str:
    """The longest part that is the same in every spelling."""
    return max(_NEVER_ESCAPED.findall(secret), key=len, default="")


def _spellings(secret: str) -> re.Pattern[str]:
    """As it is, and as it is within JSON text, such as a call's arguments or a file's content."""
    return re.compile("".join(map(_spellings_of_character, secret)))


def _spellings_of_character(character: str) -> str:
    if _NEVER_ESCAPED.match(character):
        return re.escape(character)
    units = character.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    by_number = "".join(f"{_BACKSLASHES}u(?i:{unit})" for unit in units)
    short = json.dumps(character)[1:-1].removeprefix("\\")
    return f"(?:{by_number}|{_BACKSLASHES}{re.escape(short)}|{re.escape(character)})"
