import io
import logging
import os

import pytest
from hypothesis import settings
from mitmproxy.certs import CertStore

from tests.support import certificates
from tests.support.client import KEYS, ApiClient
from tests.support.in_process import Gates, InProcessGate
from tests.support.mitmdump import Gate
from tests.support.provider import Provider
from tests.support.wire import APIS, CHAT

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the user's files and keys."""
    for name in list(os.environ):
        if name.startswith(("XDG_", "OPENCODE_", "REEVE_HOME", "REEVE_PORT")) or name.endswith(
            ("_KEY", "_TOKEN")
        ):
            monkeypatch.delenv(name)
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("REEVE_CATALOG", "")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    return folder


@pytest.fixture(params=APIS, ids=lambda api: api.name)
def api(request):
    return request.param


@pytest.fixture(scope="session")
def provider_certificates(tmp_path_factory):
    return certificates.make(tmp_path_factory.mktemp("provider"))


@pytest.fixture(scope="session")
def confdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mitmproxy")
    CertStore.from_store(folder, "mitmproxy", 2048)
    return folder


@pytest.fixture(scope="session")
def running_provider(provider_certificates):
    return Provider(provider_certificates[1])


@pytest.fixture
def provider(running_provider):
    running_provider.reset()
    return running_provider


@pytest.fixture
def new_gate(home, confdir, provider, provider_certificates):
    """Makes a mitmdump, not yet started, for which every host is the scripted provider."""
    gates = []

    def make(*arguments, env=None, upstream=True, **options):
        mode = ["--mode", f"upstream:http://127.0.0.1:{provider.proxy_port}"] if upstream else []
        env = {"SSL_CERT_FILE": provider_certificates[0]} | (env or {})
        gates.append(Gate(home, confdir, *mode, *arguments, env=env, **options))
        return gates[-1]

    yield make
    for gate in gates:
        gate.stop()


@pytest.fixture
def log(caplog):
    """All that is logged in this process. A traceback fails the test."""
    caplog.set_level(logging.INFO, "opencode_reeve")
    handler = logging.StreamHandler(io.StringIO())
    logging.root.addHandler(handler)
    yield handler.stream
    logging.root.removeHandler(handler)
    assert "Traceback" not in handler.stream.getvalue(), handler.stream.getvalue()


@pytest.fixture
def unstarted_gates(home, provider, provider_certificates, monkeypatch, log):
    """With a catalog and the main providers' keys. Every host is the scripted provider."""
    for name, key in KEYS.items():
        monkeypatch.setenv(name, key)
    return Gates(home, provider, provider_certificates[0])


@pytest.fixture
def in_process_gate(unstarted_gates, log):
    """Not yet started."""
    gate = InProcessGate(unstarted_gates, log)
    yield gate
    gate.close()
    ledger = gate.ledger.read_text(encoding="utf-8") if gate.ledger.is_file() else ""
    assert "-secret" not in gate.output + ledger


@pytest.fixture
def new_client(gate, provider):
    """Makes a client of an API, for the `gate` of the test's folder."""
    made = []

    def make(api):
        made.append(ApiClient(gate, provider, api))
        return made[-1]

    yield make
    for client in made:
        client.http.close()


@pytest.fixture
def client(new_client, api):
    """The test runs once for each of the four APIs."""
    return new_client(api)


@pytest.fixture
def chat(new_client):
    return new_client(CHAT)
