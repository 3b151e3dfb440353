import subprocess

import pytest

from tests.support.opencode import Opencode
from tests.support.user import User


@pytest.fixture(params=["v1", "v2"])
def opencode(request):
    return Opencode.find(request.param)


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
