"""Keys: whose they are, and how they are kept out of sight."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from urllib.parse import urlsplit

from ..config.fallback import ProviderEntry
from ..config.loading import nearest
from ..opencode.accounts import Account
from .builtin import SUBSCRIPTION_HOSTS

KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
SECRET_HEADERS = (*KEY_HEADERS, "proxy-authorization", "cookie")
MASK = "REDACTED"

_KEY_IN_QUERY = re.compile(r"(?<=[?&])(key|api[-_]?key|access_token)=([^&]*)", re.IGNORECASE)
_CLAUDE_LOGIN_PREFIX = "sk-ant-oat"
_LOGIN_PREFIXES = (_CLAUDE_LOGIN_PREFIX, "ya29.", "gho_", "ghu_")  # Google's and GitHub's OAuth
_API_KEY_PREFIXES = ("sk-", "xai-", "AIza")
# The catalog lists a provider's other settings, such as its region, among its key variables.
_KEY_VARIABLE = re.compile(r"(KEY|TOKEN|PAT)$")
# Reeve's form, opencode's and a shell's.
_VARIABLE = re.compile(r"env\.(.+)|\{env:(.+)\}|\$\{?([A-Z_][A-Z0-9_]*)\}?")


@dataclass(frozen=True)
class Credential:
    name: str | None  # all that the ledger and the log ever show of it
    secret: str | None = field(default=None, repr=False)
    subscription: bool = False

    @property
    def is_login(self) -> bool:
        """Such a token only passes through, with the request that it came with."""
        return self.subscription or (self.secret or "").startswith(_LOGIN_PREFIXES)


NO_CREDENTIAL = Credential(None)


class NoKeyError(Exception):
    """Says where a key was looked for."""


def client_credential(url: str, headers: Mapping[str, str], account: Account) -> Credential:
    in_query = _KEY_IN_QUERY.search(url)
    sent = next(filter(None, map(headers.get, KEY_HEADERS)), in_query[2] if in_query else None)
    if not sent:
        return NO_CREDENTIAL
    secret = sent.removeprefix("Bearer ")
    host = urlsplit(url).hostname or ""
    subscription = (
        secret.startswith(_CLAUDE_LOGIN_PREFIX)
        or (account.has_login and not _is_api_key(secret, account))
        or "oauth-" in headers.get("anthropic-beta", "")
        or any(fnmatchcase(host, glob) for glob in SUBSCRIPTION_HOSTS)
    )
    return Credential("client", secret, subscription)


def _is_api_key(secret: str, account: Account) -> bool:
    return secret in (account.config_key, account.stored_key) or secret.startswith(
        _API_KEY_PREFIXES
    )


def key_query(url: str) -> str | None:
    """The `key=...` of a client that sends its key in the URL."""
    found = _KEY_IN_QUERY.search(url)
    return found[0] if found else None


def masked_url(url: str) -> str:
    return _KEY_IN_QUERY.sub(rf"\1={MASK}", url)


def key_variables(variables: Iterable[str]) -> list[str]:
    return [name for name in variables if _KEY_VARIABLE.search(name)]


@dataclass(frozen=True)
class Keys:
    """A provider's keys in the order to use them, and why any that the user named are not there."""

    usable: list[Credential]
    problems: list[str]


def find_keys(
    provider: str,
    entry: ProviderEntry,
    accounts: Mapping[str, Account],
    variables: list[str],
    env: Mapping[str, str],
) -> Keys:
    found: dict[str | None, Credential] = {}
    problems = []
    for place in _places(provider, entry, accounts, variables, env):
        try:
            credential = place()
            found.setdefault(credential.secret, credential)
        except NoKeyError as error:
            problems.append(str(error))
    return Keys(list(found.values()), problems)


def _places(
    provider: str,
    entry: ProviderEntry,
    accounts: Mapping[str, Account],
    variables: list[str],
    env: Mapping[str, str],
) -> list[Callable[[], Credential]]:
    """Only keys that the user listed rotate: another that lies about may be another payer's."""
    if entry.key:
        labels = [f"{provider}:literal{n or ''}" for n in (0, *range(2, len(entry.key) + 1))]
        keys = (key.get_secret_value().strip() for key in entry.key)
        return [partial(_named, *pair, env) for pair in zip(labels, keys, strict=True)]
    names = entry.auth or []
    if any(accounts.get(name, Account()).stored_key for name in names):
        return [partial(_stored, name, accounts) for name in names]
    account = accounts.get(provider, Account())
    usual = [] if names else [(f"opencode:{provider}", account.config_key)]
    usual += [] if names else [(f"auth:{provider}", account.stored_key)]
    usual += [(f"env.{name}", env.get(name)) for name in variables]
    for name, key in usual:
        if key and key.strip() and not key.startswith(_LOGIN_PREFIXES):
            return [partial(_usable, name, key)]
    return [partial(_stored, name, accounts) for name in names]


def _stored(name: str, accounts: Mapping[str, Account]) -> Credential:
    if key := accounts.get(name, Account()).stored_key:
        return _usable(f"auth:{name}", key)
    with_keys = (it for it, account in accounts.items() if account.stored_key)
    raise NoKeyError(f'opencode has no API key saved as "{name}"' + nearest(name, with_keys))


def _named(label: str, key: str, env: Mapping[str, str]) -> Credential:
    if key == "none":
        return NO_CREDENTIAL
    variable = _VARIABLE.fullmatch(key)
    if variable is None:
        return _usable(label, key)
    name = next(filter(None, variable.groups()))
    if value := env.get(name):
        return _usable(f"env.{name}", value)
    raise NoKeyError(f"{name} is not set where Reeve runs" + nearest(name, key_variables(env)))


def _usable(name: str, key: str) -> Credential:
    credential = Credential(name, key := key.strip())
    if credential.is_login:
        raise NoKeyError(f"{name} is a login's token, which only its own client may use")
    if not (key and key.isascii() and key.isprintable()):
        raise NoKeyError(f"{name} is empty, or holds a character that no API key has")
    return credential
