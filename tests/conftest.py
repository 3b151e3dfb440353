import os

import pytest
from hypothesis import settings
from mitmproxy.certs import CertStore

from tests.support import certificates
from tests.support.mitmdump import Gate
from tests.support.provider import Provider
from tests.support.wire import APIS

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
    """Makes a gate, not yet started, for which every host is the scripted provider."""
    gates = []

    def make(*arguments, env=None, upstream=True, **options):
        mode = ["--mode", f"upstream:http://127.0.0.1:{provider.proxy_port}"] if upstream else []
        env = {"SSL_CERT_FILE": provider_certificates[0]} | (env or {})
        gates.append(Gate(home, confdir, *mode, *arguments, env=env, **options))
        return gates[-1]

    yield make
    for gate in gates:
        gate.stop()
