"""The files that a gate reads and writes: settings, logins, the catalog and the ledger."""

import json
import os
import threading

import pytest

from tests.support.mitmdump import wait_for
from tests.support.provider import ScriptedResponse, error, says
from tests.support.wire import CHAT

DEEPSEEK = "https://api.deepseek.com/chat/completions"


def test_broken_edit_keeps_the_last_good_settings(in_process_gate, provider):
    gate = in_process_gate
    gate.configure({"chains": {"c": ["deepseek/b"]}, "chain_for_model": {"deepseek/a": "c"}})
    provider.script(None, error(429), says("Hi"))

    gate.start(poll_seconds=0.01).config_file.write_text('{\n"chains": {]')

    gate.wait_for_output(f"{gate.config_file}:2: ")
    with gate.client() as http:
        assert http.post(DEEPSEEK, json=CHAT.request("a")).status_code == 200


def test_catalog_loads_in_the_background_and_its_last_copy_serves(in_process_gate, provider, home):
    prices = {"cost": {"input": 2, "output": 10, "cache_read": 1}}
    arrives, listed = threading.Event(), {"deepseek": {"models": {"a": prices}}}
    provider.script(None, ScriptedResponse([arrives, json.dumps(listed).encode()]), error(500))
    provider.script("a", says("Hi"))
    gate = in_process_gate.start(catalog="https://catalog.example.test/api.json", poll_seconds=0.01)

    def cost():
        with gate.client() as http:
            http.post(DEEPSEEK, json=CHAT.request("a"))
        return gate.settle().rows()[-1]["cost_usd"]

    def fetches():
        return sum(seen.method == "GET" for seen in provider.seen)

    assert cost() is None
    arrives.set()
    assert wait_for(cost, "a price") == pytest.approx((40 * 2 + 60 * 1 + 20 * 10) / 1e6)

    gate.stop()
    gate.start()
    assert (bool(cost()), fetches()) == (True, 1)

    gate.stop()
    (copy,) = home.rglob("models-*.json")
    os.utime(copy, (0, copy.stat().st_mtime - 6 * 3600 - 1))
    gate.start().wait_for_output("HTTP 500")
    assert (bool(cost()), fetches()) == (True, 2)


def test_failed_ledger_write_is_reported_and_loses_nothing(gate, provider):
    gate.ledger.mkdir()
    provider.script(None, says("Hi"))

    with gate.client() as http:
        assert http.post(DEEPSEEK, json=CHAT.request("first")).status_code == 200
        gate.wait_for_output(f"cannot write {gate.ledger}")
        gate.ledger.rmdir()
        http.post(DEEPSEEK, json=CHAT.request("second"))

    assert [row["model"] for row in gate.rows(2)] == ["first", "second"]


@pytest.mark.parametrize(
    ("file", "login"),
    [
        (".claude/.credentials.json", {"claudeAiOauth": {"accessToken": "sk-ant-oat01-x"}}),
        (".claude.json", {"oauthAccount": {}}),
        (".local/share/opencode/auth.json", {"anthropic": {"type": "oauth", "access": "x"}}),
    ],
)
def test_claude_plan_is_known_by_any_of_its_logins(in_process_gate, home, file, login):
    (home / file).parent.mkdir(parents=True, exist_ok=True)
    (home / file).write_text(json.dumps(login))

    health = in_process_gate.start().control(
        "health", hosts=["api.anthropic.com", "api.openai.com"]
    )

    assert health["tunnelled"] == ["api.anthropic.com"]
