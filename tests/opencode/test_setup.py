"""Plain opencode, with no gate, is the same before and after `reeve setup`."""

import json
import subprocess

import pytest

from opencode_reeve.config import editing
from tests.support import catalog, first_setup
from tests.support.mitmdump import REEVE
from tests.support.provider import says

PLANNER = "---\ndescription: My planner\nmode: all\n---\nPlan it my way.\n"
MODEL = ("--model", "deepseek/deepseek-v4-pro")


@pytest.fixture
def run(opencode, home, project, provider, provider_certificates):
    provider.script(None, says("All done."))
    env = opencode.environment(home, project) | {
        "HTTPS_PROXY": f"http://127.0.0.1:{provider.proxy_port}",
        "NODE_EXTRA_CA_CERTS": str(provider_certificates[0]),
        "REEVE_CATALOG": str(catalog.write(home)),
    }

    def output(*command):
        done = subprocess.run(
            command,
            input="Go.",
            env=env,
            cwd=project,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return output


@pytest.fixture
def plain(opencode, provider, run):
    """The model, the system prompt and the whole tools that plain opencode sends."""

    def sent(*words):
        provider.seen.clear()
        standalone = ["--standalone"] * (opencode.version == "v2")
        assert "All done." in run(opencode.binary, "run", *standalone, "--title", "t", *words)
        seen = [it for it in provider.seen if it.api][-1]
        return seen.model, seen.history.system, json.dumps(seen.body["tools"], indent=1)

    return sent


def own_agent(home, name, text):
    (folder := home / ".config" / "opencode" / "agent").mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(text)


def test_setup_changes_neither_the_default_agent_nor_the_users_own(home, run, plain):
    own_agent(home, "planner", PLANNER)
    own_agent(home, "notes", "---\nsummary: Use when: the notes change\n---\nCheck them.\n")
    before = plain(), plain("--agent", "planner", *MODEL)
    assert "Plan it my way." in before[1][1]

    assert "fallback.jsonc" in run(*REEVE, "setup", "--yes")

    assert (plain(), plain("--agent", "planner", *MODEL)) == before


@pytest.mark.parametrize("record", [True, False])
def test_setup_ends_what_the_first_release_did_to_plain_opencode(home, run, plain, record):
    own_agent(home, "planner", PLANNER)
    before = plain(), plain("--agent", "planner", *MODEL)
    first_setup.install("fresh", home, record=record)
    assert "reeve-review" in str(plain(*MODEL))

    run(*REEVE, "setup", "--yes")

    assert (plain(), plain("--agent", "planner", *MODEL)) == before


def test_plain_opencode_starts_with_the_agents_that_stay(home, run, plain):
    file = first_setup.install("fresh", home)
    for keys, value in ((("default_agent",), "foreman"), (("agent", "critic", "temperature"), 0)):
        file.write_text(editing.with_value(file.read_text(), keys, value))

    run(*REEVE, "setup", "--yes")

    assert "You are the foreman" in plain()[1]
