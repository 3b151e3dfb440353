"""Plain opencode, with no gate, is the same before and after `reeve setup`."""

import json

import pytest

from opencode_reeve.config import editing
from tests.support import first_setup
from tests.support.provider import says
from tests.support.user import MODEL

PLANNER = "---\ndescription: My planner\nmode: all\n---\nPlan it my way.\n"
AGENTS = "~/.config/opencode/agent"
DEFAULT, OWN_AGENT = {}, {"agent": "planner", "model": MODEL}


def sent_by_plain_opencode(user, provider, *choices):
    """For each choice of agent and model: the model, the system prompt and the whole tools."""
    provider.script(None, says("All done."))
    sent = []
    with user.serving(with_reeve=False) as server:
        for choice in choices:
            assert "All done." in server.run(user.project, "Go.", **choice)
            seen = [seen for seen in provider.seen if seen.api][-1]
            sent.append((seen.model, seen.history.system, json.dumps(seen.body["tools"], indent=1)))
    return sent


def test_setup_changes_neither_the_default_agent_nor_the_users_own(user, provider):
    user.write(f"{AGENTS}/planner.md", PLANNER)
    user.write(f"{AGENTS}/notes.md", "---\nsummary: Use when: the notes change\n---\nCheck them.\n")
    before = sent_by_plain_opencode(user, provider, DEFAULT, OWN_AGENT)
    assert "Plan it my way." in before[1][1]

    assert "fallback.jsonc" in user.reeve("setup", "--yes")

    assert sent_by_plain_opencode(user, provider, DEFAULT, OWN_AGENT) == before


# setup.json does not depend on the version, and tests/unit/test_setup.py has both of its cases.
@pytest.mark.parametrize(("version", "record"), [("v1", True), ("v2", False)])
def test_setup_ends_what_the_first_release_did_to_plain_opencode(user, provider, record):
    user.write(f"{AGENTS}/planner.md", PLANNER)
    before = sent_by_plain_opencode(user, provider, DEFAULT, OWN_AGENT)
    first_setup.install("fresh", user.home, record=record)
    assert "reeve-review" in str(sent_by_plain_opencode(user, provider, {"model": MODEL}))

    user.reeve("setup", "--yes")

    assert sent_by_plain_opencode(user, provider, DEFAULT, OWN_AGENT) == before


def test_plain_opencode_starts_with_the_agents_that_stay(user, provider):
    file = first_setup.install("fresh", user.home)
    for keys, value in ((("default_agent",), "foreman"), (("agent", "critic", "temperature"), 0)):
        file.write_text(editing.with_value(file.read_text(), keys, value))

    user.reeve("setup", "--yes")

    ((_, system, _),) = sent_by_plain_opencode(user, provider, DEFAULT)
    assert "You are the foreman" in system
