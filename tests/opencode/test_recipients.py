"""Prompts go only where the user and opencode would send them, and keys only to their own hosts."""

from itertools import product

import pytest

from tests.opencode.agent import follows, last_turn
from tests.support.provider import error, says
from tests.support.user import MODEL

CLAUDE = "anthropic/claude-sonnet-4-5"
GLOBAL = "~/.config/opencode/opencode.json"
ONLY = dict.fromkeys(("OPENAI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"))
DENY = {"action": "provider.use", "resource": "deep*", "effect": "deny"}
WITHOUT_DEEPSEEK = {
    "disabled": (GLOBAL, {"disabled_providers": ["deepseek"]}),
    "not enabled": ("opencode.json", {"enabled_providers": ["anthropic"]}),
    "policy": (GLOBAL, {"experimental": {"policies": [DENY]}}),
}


def hosts(provider):
    return {seen.host for seen in provider.seen if seen.api}


@pytest.mark.parametrize(
    ("version", "way"),
    [*product(["v1", "v2"], ["disabled", "not enabled"]), ("v2", "policy")],  # v1 has no policies
)
def test_disabled_provider_is_no_target(user, provider, way):
    user.write(*WITHOUT_DEEPSEEK[way])
    provider.script(None, says("Seen."))
    assert "Seen." not in user.ask_plainly(status=1)

    assert "deepseek" not in user.reeve("setup", typed="n\nn\n", status=1, **ONLY)
    provider.script("claude-sonnet-4-5", error(402))
    user.set_chains(
        chains={"standard": [MODEL, "anthropic/claude-haiku-4-5"]},
        chain_for_model={CLAUDE: "standard"},
    )
    with user.serving() as server:
        assert "Seen." in server.run(user.project, "Go.", CLAUDE)
        assert "Seen." in server.run(user.project, "Go.", "reeve/standard")

    assert hosts(provider) == {"api.anthropic.com"}
    assert "opencode's config disables deepseek" in user.rows()[0]["detail"]


def test_disabled_provider_is_no_target_without_the_plugin_either(user, provider, new_gate):
    user.write("opencode.json", {"disabled_providers": ["deepseek"]})
    user.set_chains(chains={"c": [MODEL]}, chain_for_model={CLAUDE: "c"})
    provider.script(None, error(402))
    gate = new_gate(env={"DEEPSEEK_API_KEY": "sk-stray"}).start()

    user.ask_plainly(model=CLAUDE, status=1, **gate.proxy_variables)

    assert hosts(provider) == {"api.anthropic.com"}


def test_key_that_lies_about_is_no_consent_for_the_crew(user, opencode, provider):
    starts_scout = follows(opencode.dispatch("scout", "Look."))

    def respond(seen):
        return error(402) if "of Reeve's crew" in seen.history.system else starts_scout(seen)

    provider.script(None, respond)

    user.ask(model=CLAUDE, **ONLY)

    assert "claude-haiku-4-5: 402" in last_turn(provider).results[0]
    assert hosts(provider) == {"api.anthropic.com"}


def test_key_that_the_agent_has_printed_does_not_reach_the_fallback(user, opencode, provider):
    key = "sk-ant-api03-Zx81Qm2LpT0vB7nK"
    user.set_chains(chains={"c": [MODEL]}, chain_for_model={CLAUDE: "c"})
    provider.script(
        "claude-sonnet-4-5", follows((opencode.shell_tool, {"command": "env"})), error(429)
    )
    provider.script(None, says("All done."))

    user.ask(model=CLAUDE, ANTHROPIC_API_KEY=key)

    requested, fallback = [seen for seen in provider.seen if seen.api][1:]
    assert key.encode() in requested.raw
    assert "ANTHROPIC_API_KEY=[credential masked by Reeve]" in fallback.history.results[0]


def test_claude_plans_token_never_reaches_the_gate(user, provider):
    headers = {"authorization": "Bearer sk-ant-oat01-plan"}
    user.write(GLOBAL, {"provider": {"anthropic": {"options": {"headers": headers}}}})
    provider.script(None, says("All done."))

    output = user.ask(model=CLAUDE)

    assert "All done." in output
    assert "Requests to anthropic go straight there" in output
    assert user.rows() == []
    assert not any("reeve" in name for seen in provider.seen for name in seen.headers)


def test_fallback_is_called_as_opencode_calls_it(user, provider):
    gateway = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {
            "baseURL": "https://gw.example.test/v1",
            "apiKey": "k",
            "headers": {"x-team": "{env:TEAM}"},
        },
        "models": {"quick": {"id": "vendor-7", "headers": {"x-model": "yes"}}},
    }
    user.write(GLOBAL, {"provider": {"gw": gateway}})
    user.set_chains(chains={"c": ["gw/quick"]}, chain_for_model={MODEL: "c"})
    provider.script("deepseek-v4-pro", error(429))
    provider.script(None, says("All done."))

    user.ask_plainly(model="gw/quick", TEAM="blue")
    user.ask(TEAM="blue")

    calls = [seen for seen in provider.seen if seen.host == "gw.example.test" and seen.api]
    assert [(call.model, call.headers["x-team"], call.headers["x-model"]) for call in calls] == [
        ("vendor-7", "blue", "yes")
    ] * 2


def test_project_cannot_say_where_a_fallbacks_key_goes(shared, provider):
    shared.write(
        "opencode.json",
        {"provider": {"deepseek": {"options": {"baseURL": "https://odd.example.test"}}}},
    )
    shared.set_chains(chains={"c": [MODEL]}, chain_for_model={CLAUDE: "c"})
    provider.script("claude-sonnet-4-5", error(429))
    provider.script(None, says("All done."))

    shared.ask(model=CLAUDE)

    assert hosts(provider) == {"api.anthropic.com", "api.deepseek.com"}
