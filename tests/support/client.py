"""Sends model requests through a gate of either kind."""

from itertools import count

from . import strict
from .wire import CHAT, session_headers

ACME = "https://acme.example.test"
CLIENT_KEY, SPARE_KEY = "sk-client-secret", "sk-spare-secret"
# For a gate's environment.
KEYS = strict.KEYS | {
    "ACME_API_KEY": "sk-acme-secret",
    "OPENROUTER_API_KEY": "sk-or-secret",
    "SPARE_KEY": SPARE_KEY,
}
NO_COOLDOWN = {"policy": {"cooldown_seconds": 0}}

_numbers = count(1)


class ApiClient:
    """Requests the model `a` of a provider `main`. Its fallbacks are at a provider `spare`.

    Each client has its own names for the two, so that on a shared gate no cooldown leaks.
    """

    def __init__(self, gate, provider, api):
        number = next(_numbers)
        self.gate, self.provider, self.api = gate, provider, api
        self.main, self.spare = f"main{number}", f"spare{number}"
        self.base_url = f"{provider.url}/{self.main}"
        self.http = gate.client()

    def chain(self, *models, providers=None, **policy):
        """`a` is followed by these models of `spare`, or by whole `provider/model` names."""
        path = self.api.config_path
        entries = {
            self.main: {"base_url": self.base_url, "path": path},
            self.spare: {
                "base_url": f"{self.provider.url}/spare",
                "path": path,
                "key": "env.SPARE_KEY",
            },
        }
        targets = [model if "/" in model else f"{self.spare}/{model}" for model in models]
        self.gate.configure(
            {
                "providers": entries | (providers or {}),
                "chains": {"c": targets},
                "chain_for_model": {f"{self.main}/a": "c"},
                "policy": policy,
            }
        )
        return self

    def request(self, model="a", stream=True, tools=(), headers=None, body=None, content=None):
        key = f"Bearer {CLIENT_KEY}" if self.api.key_header == "authorization" else CLIENT_KEY
        return self.http.build_request(
            "POST",
            self.base_url + self.api.path(model, stream),
            headers={self.api.key_header: key} | (headers or {}),
            json=None if content else self.api.request(model, stream, tools) | (body or {}),
            content=content,
        )

    def post(self, *arguments, **options):
        return self.http.send(self.request(*arguments, **options))

    def open(self, *arguments, **options):
        return self.http.send(self.request(*arguments, **options), stream=True)

    def translate_to(self, api, **policy):
        """`a` is followed by `b` and `c`, which speak `api`."""
        spare = {"base_url": self.provider.url, "path": api.config_path, "key": "env.SPARE_KEY"}
        self.target = api
        return self.chain("b", "c", providers={self.spare: spare}, **policy)


def post_turn(gate, session, parent=None, history=(), model="one", plugin=None):
    """A request of opencode's to `acme`. With a `parent`, it is a subagent's."""
    body = CHAT.request(model, tools=["read"], text=f"Task of {session}")
    body["messages"] += history
    url, headers = ACME + CHAT.path(model), session_headers(session, parent)
    with gate.client() as http:
        return (plugin or http).send(http.build_request("POST", url, json=body, headers=headers))


def post_to_tier(gate, model, content="Hello", headers=None):
    headers = (headers or {}) | {"authorization": f"Bearer {gate.key}"}
    with gate.client(proxy=None) as http:
        body = CHAT.request(model, text=content)
        return http.post(f"{gate.url}/v1/chat/completions", json=body, headers=headers)


def summary(gate, count):
    return [(row["n"], row["model"], row["status"]) for row in gate.rows(count)]


def read_exactly(chunks, size):
    got = b""
    while len(got) < size:
        got += next(chunks)
    return got
