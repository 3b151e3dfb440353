"""Three ways to run real opencode, cheapest first.

`shared` and `shared_by_variables`: a session on a server that many tests use.
`user`: the commands that a user types, each with a start of its own.
`opencode.run`: one start, against a mitmdump that the test has made.
"""

import subprocess
from contextlib import closing
from functools import cache

import pytest

from tests.support import strict
from tests.support.mitmdump import Gate
from tests.support.opencode import Opencode
from tests.support.shared_opencode import Servers, SharedUser
from tests.support.user import User


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """With `--dist loadgroup`, each shared server is started by one worker only."""
    for item in items:
        for name in {"shared", "shared_by_variables"}.intersection(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(f"{name}-{item.callspec.params['version']}"))


@pytest.fixture(params=["v1", "v2"])
def version(request):
    return request.param


@pytest.fixture
def is_tuned():
    """A test sets it to False for opencode as a user first starts it, with its whole catalog."""
    return True


@pytest.fixture(scope="session")
def tuned_opencode(tmp_path_factory):
    return cache(lambda version: Opencode.find(version).tuned(tmp_path_factory.mktemp("models")))


@pytest.fixture
def opencode(version, is_tuned, tuned_opencode, home):
    if not is_tuned:
        return Opencode.find(version)
    tuned_opencode(version).skip_install(home)
    return tuned_opencode(version)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    (folder / "src").mkdir(parents=True)
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    (folder / "notes.txt").write_text("hay\nthe @needle is here\n")
    for number in range(20):
        lines = (f"flood_{number}_{line} = compute({'argument, ' * 12})\n" for line in range(4))
        (folder / "src" / f"module_{number}.py").write_text("".join(lines))
    return folder


@pytest.fixture
def user(opencode, home, project, provider, provider_certificates):
    user = User(opencode, home, project, provider, provider_certificates[0])
    yield user
    assert "Traceback" not in user.log, user.log


@pytest.fixture(scope="session")
def servers(tuned_opencode, tmp_path_factory, confdir, running_provider, provider_certificates):
    made, ca = [], provider_certificates[0]

    @cache
    def servers(version, *, by_variables):
        home, start = (tmp_path_factory.mktemp(name).resolve() for name in ("home", "start"))
        user = User(tuned_opencode(version), home, start, running_provider, ca)
        if by_variables:
            mode = f"upstream:http://127.0.0.1:{running_provider.proxy_port}"
            gate = Gate(home, confdir, "--mode", mode, env={"SSL_CERT_FILE": ca})
        else:
            gate = None
            user.env |= strict.KEYS | {"ACME_API_KEY": "k"}
        made.append(Servers(user, gate))
        return made[-1]

    yield servers
    for started in made:
        started.close()


def _use(servers, project, provider):
    with closing(SharedUser(servers, project, provider)) as user:
        yield user
    assert "Traceback" not in user.log, user.log


@pytest.fixture
def shared(servers, version, project, provider):
    """Under `reeve run serve`, whose gate has a catalog and each provider's key."""
    yield from _use(servers(version, by_variables=False), project, provider)


@pytest.fixture
def shared_by_variables(servers, version, project, provider):
    """With the variables that mitmdump prints. That gate has no catalog and no key."""
    yield from _use(servers(version, by_variables=True), project, provider)
