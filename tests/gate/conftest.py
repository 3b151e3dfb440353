"""Two mitmdumps serve most tests here. Each test sees only its own rows and output."""

import pytest

from tests.support import catalog
from tests.support.client import KEYS, SPARE_KEY
from tests.support.mitmdump import Gate


@pytest.fixture(scope="session")
def shared_gate(tmp_path_factory, confdir):
    gate = Gate(tmp_path_factory.mktemp("gate"), confdir, env={"SPARE_KEY": SPARE_KEY}).start()
    yield gate
    gate.stop()


@pytest.fixture
def gate(shared_gate):
    """It connects to hosts directly, so a test may name only loopback addresses."""
    shared_gate.forget()
    yield shared_gate
    assert "Traceback" not in shared_gate.output, shared_gate.output


@pytest.fixture(scope="session")
def shared_upstream_gate(tmp_path_factory, confdir, running_provider, provider_certificates):
    home = tmp_path_factory.mktemp("upstream")
    options = ["--mode", f"upstream:http://127.0.0.1:{running_provider.proxy_port}"]
    options += ["--set", f"reeve_catalog={catalog.write(home)}"]
    gate = Gate(home, confdir, *options, env=KEYS | {"SSL_CERT_FILE": provider_certificates[0]})
    yield gate.start()
    gate.stop()


@pytest.fixture
def upstream_gate(shared_upstream_gate, provider):
    """With a catalog and the main providers' keys. Every host is the scripted provider."""
    gate = shared_upstream_gate
    gate.forget()
    yield gate
    assert "Traceback" not in gate.output, gate.output
    assert "secret" not in gate.output + str(gate.rows())
