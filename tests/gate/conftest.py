"""One mitmdump serves most tests here. Each test names its own providers, so no cooldown leaks."""

from itertools import count

import pytest

from tests.support import catalog, strict
from tests.support.mitmdump import Gate, bare_environment
from tests.support.wire import CHAT

_numbers = count(1)
CLIENT_KEY, SPARE_KEY = "sk-client-secret", "sk-spare-secret"


@pytest.fixture(scope="session")
def shared_gate(tmp_path_factory, confdir):
    gate = Gate(tmp_path_factory.mktemp("gate"), confdir, env={"SPARE_KEY": SPARE_KEY}).start()
    yield gate
    gate.stop()


@pytest.fixture
def gate(shared_gate):
    shared_gate.forget()
    yield shared_gate
    assert "Traceback" not in shared_gate.output, shared_gate.output


@pytest.fixture(scope="session")
def shared_world(tmp_path_factory, confdir, running_provider, provider_certificates):
    home = tmp_path_factory.mktemp("world")
    options = ["--mode", f"upstream:http://127.0.0.1:{running_provider.proxy_port}"]
    options += ["--set", f"reeve_catalog={catalog.write(home)}"]
    keys = strict.KEYS | {"ACME_API_KEY": "sk-acme-secret", "OPENROUTER_API_KEY": "sk-or-secret"}
    gate = Gate(home, confdir, *options, env=keys | {"SSL_CERT_FILE": provider_certificates[0]})
    # For a command, which starts a gate of its own.
    gate.shell = (
        bare_environment(home)
        | keys
        | {
            "HTTPS_PROXY": f"http://127.0.0.1:{running_provider.proxy_port}",
            "SSL_CERT_FILE": str(provider_certificates[0]),
            "REEVE_CATALOG": str(catalog.write(home)),
        }
    )
    yield gate.start()
    gate.stop()


@pytest.fixture
def world(shared_world, provider):
    """A gate with a catalog and the main providers' keys, for which every host is scripted."""

    def settings(**more):
        # Nothing cools, so that no test meets another's cooldown. The number makes each a change.
        policy = {"cooldown_seconds": 0, "session_ttl_seconds": 1000 + next(_numbers)}
        shared_world.configure(more | {"policy": policy | more.get("policy", {})})

    shared_world.settings = settings
    shared_world.forget()
    yield shared_world
    assert "Traceback" not in shared_world.output, shared_world.output
    assert "secret" not in shared_world.output + str(shared_world.rows())


class Setup:
    """A provider `main`, which the client asks, and a provider `spare` at another path."""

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


@pytest.fixture
def make_setup(gate, provider):
    made = []

    def make(api):
        made.append(Setup(gate, provider, api))
        return made[-1]

    yield make
    for it in made:
        it.http.close()


@pytest.fixture
def each(make_setup, api):
    """A setup for each of the four APIs."""
    return make_setup(api)


@pytest.fixture
def chat(make_setup):
    return make_setup(CHAT)


def read_exactly(chunks, size):
    got = b""
    while len(got) < size:
        got += next(chunks)
    return got
