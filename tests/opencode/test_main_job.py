"""By each way in, a 429 is survived, a grep is redirected, and the ledger has it all."""

import pytest

from tests.opencode.agent import NEEDLE, follows, last_turn, routes
from tests.support import strict
from tests.support.provider import error
from tests.support.user import MODEL

BACKUP = {
    "chains": {"backup": ["anthropic/claude-haiku-4-5"]},
    "chain_for_model": {MODEL: "backup"},
}


@pytest.fixture
def limited(user, provider):
    user.set_chains(**BACKUP)
    provider.script("deepseek-v4-pro", error(429))
    provider.script(None, follows(NEEDLE))


def served(user):
    return [(row["agent"], row["model"], row["code"]) for row in user.rows()]


@pytest.mark.usefixtures("limited")
@pytest.mark.parametrize(
    ("way", "is_tuned"),
    [("run", False), ("run with my gate", True), ("variables", True)],
    ids=["first run", "run with my gate", "variables"],
)
def test_main_job(way, user, provider, new_gate):
    gate = new_gate(env=strict.KEYS).start() if way != "run" else None

    output = user.ask_plainly(**gate.variables) if way == "variables" else user.ask()

    assert "All done." in output
    assert "raven_seek: grep @needle" in output
    assert last_turn(provider).calls == [NEEDLE]
    assert "the @needle is here" in last_turn(provider).results[0]
    assert gate is None or gate.settle()
    assert served(user) == [
        ("build", "deepseek-v4-pro", 429),
        ("build", "claude-haiku-4-5", 200),
        ("raven", "raven", 200),
        ("raven", "raven", 200),
        ("build", "claude-haiku-4-5", 200),
    ]
    assert not any("reeve" in name for seen in provider.seen for name in seen.headers)
    assert ("From a fallback: 2." in output) == (way != "variables")
    assert ("use its API keys" in output) == (way == "run with my gate")


@pytest.mark.usefixtures("limited")
def test_prompt_needs_no_second_run_command(user, provider):
    assert "All done." in user.reeve("run", "--model", MODEL, "Find the needle here")

    assert b"Find the needle here" in provider.seen[-1].raw


@pytest.mark.usefixtures("limited")
def test_proxy_alone_falls_back_and_leaves_searches_in_place(user, provider, new_gate):
    gate = new_gate(env=strict.KEYS).start()

    assert "All done." in user.ask_plainly(**gate.proxy_variables)

    assert "the @needle is here" in last_turn(provider).results[0]
    assert [row["code"] for row in gate.settle().rows()] == [429, 200, 200]
    assert routes(user) == []


@pytest.mark.usefixtures("limited")
@pytest.mark.parametrize("version", ["v1"])
def test_pure_opencode_goes_by_the_proxy_variables(user):
    output = user.ask("--pure")

    assert "All done." in output
    assert "plugins are off" in output
    assert "From a fallback: 2." in output
    assert not (user.home / ".mitmproxy").exists()
