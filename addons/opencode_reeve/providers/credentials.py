"""Keys: whose they are, and how they are kept out of sight."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from ..config.fallback import ProviderEntry
from ..opencode.accounts import Account
from .builtin import SUBSCRIPTION_HOSTS

KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
SECRET_HEADERS = (*KEY_HEADERS, "proxy-authorization", "cookie")
MASK = "REDACTED"

_KEY_IN_QUERY = re.compile(r"(?<=[?&])(key|api[-_]?key|access_token)=([^&]*)", re.IGNORECASE)
_CLAUDE_LOGIN_PREFIX = "sk-ant-oat"
# The catalog lists a provider's other settings, such as its region, among its key variables.
_KEY_VARIABLE = re.compile(r"(KEY|TOKEN|PAT)$")


@dataclass(frozen=True)
class Credential:
    name: str | None  # all that the ledger and the log ever show of it
    secret: str | None = field(default=None, repr=False)
    subscription: bool = False


NO_CREDENTIAL = Credential(None)


class NoKeyError(Exception):
    """Says where a key was looked for."""


def client_credential(url: str, headers: Mapping[str, str]) -> Credential:
    in_query = _KEY_IN_QUERY.search(url)
    sent = next(filter(None, map(headers.get, KEY_HEADERS)), in_query[2] if in_query else None)
    if not sent:
        return NO_CREDENTIAL
    secret = sent.removeprefix("Bearer ")
    host = urlsplit(url).hostname or ""
    subscription = (
        secret.startswith(_CLAUDE_LOGIN_PREFIX)
        or "oauth-" in headers.get("anthropic-beta", "")
        or any(fnmatchcase(host, glob) for glob in SUBSCRIPTION_HOSTS)
    )
    return Credential("client", secret, subscription)


def key_query(url: str) -> str | None:
    """The `key=...` of a client that sends its key in the URL."""
    found = _KEY_IN_QUERY.search(url)
    return found[0] if found else None


def masked_url(url: str) -> str:
    return _KEY_IN_QUERY.sub(rf"\1={MASK}", url)


def key_variables(variables: Iterable[str]) -> list[str]:
    return [name for name in variables if _KEY_VARIABLE.search(name)]


def find_credential(
    provider: str, entry: ProviderEntry, accounts: Mapping[str, Account], variables: list[str]
) -> Credential:
    """The user's own key for a provider. Raises NoKeyError."""
    if entry.key is not None:
        return _named_key(provider, entry.key.get_secret_value().strip())
    stored = {name: accounts.get(name, Account()).stored_key for name in entry.auth or [provider]}
    places = [(f"auth:{name}", key) for name, key in stored.items()]
    if not entry.auth:
        places.insert(0, (f"opencode:{provider}", accounts.get(provider, Account()).config_key))
    places += [(f"env.{name}", os.environ.get(name)) for name in variables]
    for name, key in places:
        if key and key.strip() and not key.startswith(_CLAUDE_LOGIN_PREFIX):
            return _usable(name, key)
    hint = f"set {variables[0]} where Reeve runs, or " if variables else ""
    raise NoKeyError(f'no API key for {provider}: {hint}give it a "key" in fallback.jsonc')


def _named_key(provider: str, key: str) -> Credential:
    if key == "none":
        return NO_CREDENTIAL
    if not key.startswith("env."):
        return _usable(f"{provider}:literal", key)
    if value := os.environ.get(key.removeprefix("env.")):
        return _usable(key, value)
    raise NoKeyError(f"no API key for {provider}: {key[4:]} is not set where Reeve runs")


def _usable(name: str, key: str) -> Credential:
    key = key.strip()
    if key.startswith(_CLAUDE_LOGIN_PREFIX):
        raise NoKeyError(f"{name} is a subscription's login, which only its own client may use")
    if not (key and key.isascii() and key.isprintable()):
        raise NoKeyError(f"{name} is empty, or holds a character that no API key has")
    return Credential(name, key)
