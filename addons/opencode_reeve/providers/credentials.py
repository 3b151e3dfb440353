"""Finds API keys, tells them from logins, and hides them in logs."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from ..config.fallback import ProviderEntry
from ..config.loading import nearest
from ..opencode.accounts import Account
from . import claude_plan
from .builtin import SUBSCRIPTION_HOSTS

KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
MASK = "REDACTED"

_KEY_IN_QUERY = re.compile(r"(?<=[?&])(key|api[-_]?key|access_token)=([^&]*)", re.IGNORECASE)
_LOGIN_PREFIXES = (claude_plan.TOKEN_PREFIX, "ya29.", "gho_", "ghu_")  # also Google and GitHub
_API_KEY_PREFIXES = ("sk-", "xai-", "AIza")
# The catalog lists a provider's other settings, such as its region, among its key variables.
_KEY_VARIABLE = re.compile(r"(KEY|TOKEN|PAT)$|_BEARER_TOKEN_")
# It also lists secrets that sign a request (AWS) or are traded for a token (SAP, IBM).
_NEVER_SENT = re.compile(r"SECRET_ACCESS|PRIVATE_KEY|SIGNING_KEY|SERVICE_KEY|^WATSONX_")
# A key given as a variable: env.NAME, {env:NAME}, $NAME or ${NAME}.
_VARIABLE = re.compile(r"env\.(.+)|\{env:(.+)\}|\$\{?([A-Z_][A-Z0-9_]*)\}?")

# A gateway may take its key in a header or a parameter of any name, so only listed ones are shown.
_PUBLIC_HEADER = re.compile(
    r"""accept(-encoding|-language|-ranges)? | age | allow | cache-control | connection | date
    | content-(encoding|language|length|range|type) | expect | expires | host | keep-alive
    | last-modified | pragma | proxy-connection | range | server | te | transfer-encoding
    | upgrade | user-agent | vary | via | sec-websocket-(extensions|version)
    | (x-)?request-id | cf-ray | retry-after(-ms)? | x-should-retry
    | (x|anthropic)-ratelimit-[\w-]+ | anthropic-(beta|version) | openai-(beta|processing-ms)
    | x-opencode-(parent-)?session-id | x-reeve-fallback""",
    re.IGNORECASE | re.VERBOSE,
)
_PUBLIC_PARAMETERS = ("alt", "api-version", "beta")
_PARAMETER = re.compile(r"(?<=[?&#])[^&#]+")
_USERINFO = re.compile(r"^((?:[\w+.-]+:)?//)[^/?#]*@")

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|AUTHORIZATION|COOKIE)S?(_|$)"
    r"|(^|_)(AUTH|PASS|PAT|PWD)(_|$)"
)
_ABOUT_A_SECRET = re.compile(r"PUBLIC|PUBLISHABLE|_(DIR|ENDPOINT|FILE|NAME|PATH|URI|URL)$")
_SHORTEST_SECRET = 10
_PATH = re.compile(r"(~|\.{0,2}|[A-Za-z]:)[/\\]")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{40,}=*")  # one in 64 of AWS's secrets starts with a slash
_BETWEEN_WORDS = re.compile(r"[-_ ./\\:,=${}<>\[\]]+")
# A word or a name in code with perhaps a number after it, a number, or a filler such as xxxx.
_WORD = re.compile(r"([A-Z]{1,20}|[A-Za-z][a-z]{0,19}([A-Z][a-z]{2,19})*)\d{0,4}|\d{0,12}|(.)\3+")


@dataclass(frozen=True)
class Credential:
    """An API key or a login token."""

    name: str | None  # all that the ledger and the log ever show of it
    secret: str | None = field(default=None, repr=False)
    subscription: bool = False

    @property
    def is_login(self) -> bool:
        """A login token is only ever sent with the request that it came with."""
        return self.subscription or (self.secret or "").startswith(_LOGIN_PREFIXES)


NO_CREDENTIAL = Credential(None)


def client_credential(url: str, headers: Mapping[str, str], account: Account) -> Credential:
    in_query = _KEY_IN_QUERY.search(url)
    sent = next(filter(None, map(headers.get, KEY_HEADERS)), in_query[2] if in_query else None)
    if not sent:
        return NO_CREDENTIAL
    secret = sent.removeprefix("Bearer ")
    host = urlsplit(url).hostname or ""
    is_api_key = secret in (account.config_key, account.stored_key)
    is_api_key |= secret.startswith(_API_KEY_PREFIXES)
    subscription = (
        secret.startswith(claude_plan.TOKEN_PREFIX)
        or (account.has_login and not is_api_key)
        or "oauth-" in headers.get("anthropic-beta", "")
        or any(fnmatchcase(host, glob) for glob in SUBSCRIPTION_HOSTS)
    )
    return Credential("client", secret, subscription)


def key_query(url: str) -> str | None:
    """The `key=...` of a client that sends its key in the URL."""
    found = _KEY_IN_QUERY.search(url)
    return found[0] if found else None


def masked_url(url: str) -> str:
    """A URL, or the path of one, without its login and the values in its query."""

    def masked(parameter: re.Match[str]) -> str:
        name, _, value = parameter[0].partition("=")
        if name in _PUBLIC_PARAMETERS:
            return parameter[0]
        return f"{name}={MASK}" if value.strip("=") else MASK  # with no value, it may be a token

    address = re.split("[?#]", url, maxsplit=1)[0]
    return _USERINFO.sub(rf"\1{MASK}@", address) + _PARAMETER.sub(masked, url[len(address) :])


def is_public_header(name: str) -> bool:
    return _PUBLIC_HEADER.fullmatch(name) is not None


def is_secret_name(name: str) -> bool:
    """Whether a variable's or a header's name suggests a secret."""
    name = name.upper().replace("-", "_")
    return bool(_SECRET_NAME.search(name)) and not _ABOUT_A_SECRET.search(name)


def looks_secret(value: str) -> bool:
    """False for what code and prose may also contain: words, paths and placeholders."""
    if len(value) < _SHORTEST_SECRET or (_PATH.match(value) and not _BASE64.fullmatch(value)):
        return False
    return not all(map(_WORD.fullmatch, _BETWEEN_WORDS.split(value)))


def key_variables(variables: Iterable[str]) -> list[str]:
    """The variables whose value is sent to the provider as its key."""
    return [
        name for name in variables if _KEY_VARIABLE.search(name) and not _NEVER_SENT.search(name)
    ]


@dataclass(frozen=True)
class Keys:
    """A provider's keys in order of use, and why any that the user named cannot be used."""

    usable: list[Credential]
    problems: list[str]


type _Found = Credential | str  # a key, or why it cannot be used


def find_keys(
    provider: str,
    entry: ProviderEntry,
    accounts: Mapping[str, Account],
    variables: Iterable[str],
    env: Mapping[str, str],
) -> Keys:
    """Only keys that the user listed rotate. Any other key might bill another account."""
    found: list[_Found] = [_stored(name, accounts) for name in entry.auth or ()]
    if entry.key:
        found = [
            _listed(f"{provider}:literal{n if n > 1 else ''}", key.get_secret_value().strip(), env)
            for n, key in enumerate(entry.key, 1)
        ]
    elif not any(accounts.get(name, Account()).stored_key for name in entry.auth or ()):
        account = Account() if entry.auth else accounts.get(provider, Account())
        usual = {f"opencode:{provider}": account.config_key, f"auth:{provider}": account.stored_key}
        for name, key in (usual | {f"env.{name}": env.get(name) for name in variables}).items():
            if key and key.strip() and not key.startswith(_LOGIN_PREFIXES):
                found = [_checked(name, key)]
                break
    by_secret: dict[str | None, Credential] = {}
    for credential in found:
        if isinstance(credential, Credential):
            by_secret.setdefault(credential.secret, credential)
    return Keys([*by_secret.values()], [problem for problem in found if isinstance(problem, str)])


def _stored(name: str, accounts: Mapping[str, Account]) -> _Found:
    if key := accounts.get(name, Account()).stored_key:
        return _checked(f"auth:{name}", key)
    with_keys = (other for other, account in accounts.items() if account.stored_key)
    return f'opencode has no API key saved as "{name}"' + nearest(name, with_keys)


def _listed(label: str, key: str, env: Mapping[str, str]) -> _Found:
    variable = _VARIABLE.fullmatch(key)
    if variable is None:
        return NO_CREDENTIAL if key == "none" else _checked(label, key)
    name = next(filter(None, variable.groups()))
    if value := env.get(name):
        return _checked(f"env.{name}", value)
    return f"{name} is not set where Reeve runs" + nearest(name, key_variables(env))


def _checked(name: str, key: str) -> _Found:
    credential = Credential(name, key := key.strip())
    if credential.is_login:
        return f"{name} is a login token, which Reeve may not reuse; use an API key"
    if not (key and key.isascii() and key.isprintable()):
        return f"{name} is empty, or holds a character that no API key has"
    return credential
