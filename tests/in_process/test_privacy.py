"""Credentials stay out of the prompts that other hosts get."""

import json

import pytest

from opencode_reeve.exchange.masking import MARK
from tests.support.client import NO_COOLDOWN, post_to_tier
from tests.support.provider import error, says
from tests.support.wire import HISTORY_KEYS

TOKEN = "t0k3nQ7zXw9Lp4"
ENV = {
    "ANTHROPIC_API_KEY": "sk-ant-api03-Zk2Xw9Lp4Rt8Vb",
    "DEEPSEEK_API_KEY": "sk-5f1e9c2ab7d04e63",
    "AWS_SECRET_ACCESS_KEY": "wJa1rXUtn/K7MDENG+bPxRfiCY",
}


@pytest.fixture
def gate(in_process_gate, monkeypatch):
    for name, value in (ENV | {"OLLAMA_API_KEY": "ollama"}).items():
        monkeypatch.setenv(name, value)
    return in_process_gate.start()


def test_keys_that_the_agent_printed_do_not_reach_the_fallback(gate, provider, api):
    gate.configure({"chains": {"c": ["deepseek/b"]}, "chain_for_model": {"*": "c"}} | NO_COOLDOWN)
    provider.script("a", error(429))
    provider.script("b", says("Hi"))
    printed = "".join(f"{name}={value}\n" for name, value in ENV.items()) + "OLLAMA_API_KEY=ollama"
    body = api.request("a", tools=["bash"])
    body[HISTORY_KEYS[api]] += api.tool_use("bash", {"command": f"env # {TOKEN}"}, printed)
    content = json.dumps(body, indent=1).encode()

    for _ in range(2):
        with gate.client(headers={"x-api-key": TOKEN}) as http:
            http.post("https://api.anthropic.com" + api.path("a"), content=content)
        gate.stop().start()

    first, after_restart = (seen for seen in provider.seen if seen.model == "b")
    assert provider.seen[0].raw == content
    assert first.history.calls == [("bash", {"command": f"env # {MARK}"})]
    assert first.history.results == [
        "".join(f"{name}={MARK}\n" for name in ENV) + "OLLAMA_API_KEY=ollama"
    ]
    assert after_restart.raw == first.raw


def test_prompt_for_a_tier_is_masked(gate, provider):
    gate.configure({"chains": {"c": ["deepseek/b"]}})
    provider.script("b", says("Hi"))

    post_to_tier(gate, "c", ENV["ANTHROPIC_API_KEY"]).raise_for_status()

    assert provider.seen[0].body["messages"][-1]["content"] == MARK
