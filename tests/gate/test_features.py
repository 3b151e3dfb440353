"""Each feature once, through mitmdump and TLS. tests/in_process has the other cases."""

import pytest

from tests.support import sdks
from tests.support.client import ACME, NO_COOLDOWN, post_turn, summary
from tests.support.plugin import Plugin
from tests.support.provider import error, says
from tests.support.wire import ANTHROPIC, CHAT, TOKENS, session_headers

READ = ("read", {"path": "a"})


@pytest.fixture
def gate(upstream_gate):
    chain = {"chains": {"c": ["acme/spare"]}, "chain_for_model": {"*": "c"}}
    upstream_gate.configure(NO_COOLDOWN | chain)
    return upstream_gate


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
def test_fallback(gate, provider, stream):
    provider.script("one", error(429))
    provider.script("spare", says("Hi"))

    assert sdks.ask(CHAT, ACME, gate, "one", stream=stream).text == "Hi"
    assert summary(gate, 2) == [(1, "one", "error"), (2, "spare", "ok")]


def test_translation(gate, provider):
    provider.script("claude-haiku-4-5", error(529))
    provider.script("spare", says("Hi", [READ]))

    read = sdks.ask(
        ANTHROPIC, "https://api.anthropic.com", gate, "claude-haiku-4-5", tools=["read"]
    )

    assert (read.text, read.calls, provider.seen[-1].api) == ("Hi", [READ], CHAT)


def test_direct_redirect(gate, provider):
    provider.script("one", says("", [("grep", {"pattern": "x"}), READ]))

    read = sdks.ask(CHAT, ACME, gate, "one", tools=["grep", "read", "raven_seek"])

    assert [name for name, _ in read.calls] == ["raven_seek", "read"]
    assert gate.rows(1)[0]["redirects"] == [{"tool": "grep", "route": "direct"}]


def test_digest_in_place(gate, provider):
    matches = "".join(f"src/m{n // 10}.py:{n + 1}:needle = {'x' * 200}\n" for n in range(100))
    provider.script("one", says("Go on."))

    post_turn(
        gate, "searching", history=CHAT.tool_use("bash", {"command": "rg -n needle"}, matches)
    )

    assert "100 matches in 10 files" in provider.seen[-1].history.results[0]
    assert gate.rows(1)[0]["redirects"] == [{"tool": "bash", "route": "in place"}]


def test_subagent_by_the_plugins_ticket(gate, provider, tmp_path):
    provider.script("one", says("", [READ]), says("Done."))

    for _ in range(2):
        post_turn(gate, "subagent", "root", plugin=Plugin(gate, tmp_path, 2)).raise_for_status()

    task = gate.tasks(lambda tasks: tasks[-1]["endedAt"])[-1]
    assert (task["taskID"], task["state"], task["costUsd"]) == ("subagent", "completed", 0.0008)


def test_priced_row(gate, provider):
    provider.script("one", says("Hi"))

    sdks.ask(CHAT, ACME, gate, "one", headers=session_headers("priced"))

    (row,) = gate.rows(1)
    assert (row["session"], row["asked"], row["tokens"]) == ("priced", "acme/one", TOKENS)
    assert row["cost_usd"] == pytest.approx(0.0004)
