"""A redirect never runs what the caller would have been denied or asked about."""

import json

import pytest

from tests.opencode.agent import NEEDLE, follows, last_turn, routes
from tests.support.opencode import MODELS
from tests.support.wire import CHAT

GLOBAL, PROJECT = "home/.config/opencode/opencode.jsonc", "project/opencode.json"
BUILD_FILE = "project/.opencode/agent/build.md"


def write(tmp_path, name, content):
    file = tmp_path / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def found_the_needle(provider):
    return any(b"needle is here" in seen.raw for seen in provider.seen)


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (GLOBAL, {"permission": {"grep": "ask"}}),
        (PROJECT, {"permission": {"grep": {"*": "allow", "*needle*": "deny"}}}),
        (GLOBAL, {"agent": {"build": {"permission": {"grep": "ask"}}}}),
        (PROJECT, {"agent": {"build": {"permission": {"grep": {"*needle*": "deny"}}}}}),
        (PROJECT, {"agent": {"build": {"permission": {"grep": "deny"}}}}),
        (BUILD_FILE, "---\npermission:\n  grep: ask\n---\n"),
    ],
    ids=["top-ask", "top-deny", "agent-ask", "agent-deny", "agent-deny-all", "agent-file-ask"],
)
def test_rule_on_the_search_holds(opencode, file, content, new_gate, provider, project, tmp_path):
    write(tmp_path, file, content)
    provider.script(None, follows(NEEDLE))
    gate = new_gate().start()

    opencode.run(gate, project, CHAT)

    assert gate.rows(1)[0]["tools"] == ["grep"]
    assert routes(gate) == []
    assert not found_the_needle(provider)


@pytest.mark.parametrize(
    "config",
    [
        {"permission": {"task": "ask"}},
        {"permission": {"task": {"explore": "deny"}}},
        {"agent": {"build": {"permission": {"task": "ask"}}}},
        {"agent": {"build": {"permission": {"task": "deny"}}}},
        {"agent": {"explore": {"permission": {"grep": "deny"}}}},
        {"agent": {"explore": {"model": "gone/model"}}},
    ],
    ids=["top-ask", "top-deny", "agent-ask", "agent-deny", "child-denied", "child-model"],
)
def test_search_runs_as_made_where_a_child_could_not(
    opencode, config, new_gate, provider, project, tmp_path
):
    write(tmp_path, PROJECT, config)
    provider.script(None, follows(NEEDLE))
    gate = new_gate().start()

    opencode.run(gate, project, CHAT)

    assert routes(gate) == []
    assert found_the_needle(provider)


@pytest.mark.parametrize("rule", ["ask", {"rg *": "deny"}], ids=["ask", "deny"])
def test_shell_rule_that_reeve_cannot_see_holds(opencode, rule, new_gate, provider, project):
    provider.script(None, follows((opencode.shell_tool, {"command": "rg needle ."})))
    gate = new_gate().start()

    opencode.run(gate, project, CHAT, config={"agent": {"build": {"permission": {"bash": rule}}}})

    assert gate.rows(1)[0]["tools"] == [opencode.shell_tool]
    assert routes(gate) == []
    assert not found_the_needle(provider)


def test_search_outside_the_project_is_still_asked_about(
    opencode, new_gate, provider, project, tmp_path
):
    write(tmp_path, PROJECT, {"agent": {"build": {"permission": {"external_directory": "ask"}}}})
    write(tmp_path, "elsewhere/secret.txt", "the needle is here")
    provider.script(None, follows(("grep", {"pattern": "needle", "path": "../elsewhere"})))
    gate = new_gate().start()

    opencode.run(gate, project, CHAT)

    assert routes(gate) == []
    assert not found_the_needle(provider)


def test_users_raven_agent_carries(opencode, new_gate, provider, project, tmp_path):
    rules = {"*": "deny", "grep": "allow"}
    raven = {"mode": "subagent", "hidden": True, "prompt": "You search.", "permission": rules}
    write(tmp_path, PROJECT, {"agent": {"raven": raven}, "permission": {"bash": "ask"}})
    provider.script(None, follows(NEEDLE))
    gate = new_gate().start()

    opencode.run(gate, project, CHAT)

    assert [row["agent"] for row in gate.rows(4)] == ["build", "raven", "raven", "build"]
    assert found_the_needle(provider)


@pytest.mark.parametrize("fault", ["bypasses Reeve", "has no model", "lacks the tool"])
def test_model_repeats_a_call_whose_child_went_astray(opencode, fault, new_gate, provider, project):
    local = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{provider.url}/v1", "apiKey": "x"},
        "models": {"m": {}},
    }
    explore = {
        "bypasses Reeve": {"model": "local/m"},
        "has no model": {"model": "gone/model"},
        "lacks the tool": {"permission": {"grep": "deny"}},
    }[fault]
    provider.script("m", follows())
    provider.script(MODELS[CHAT][1], follows(NEEDLE, NEEDLE))
    gate = new_gate().start()

    opencode.run(
        gate, project, CHAT, config={"provider": {"local": local}, "agent": {"explore": explore}}
    )

    first, second = last_turn(provider).results
    assert last_turn(provider).calls == [NEEDLE, NEEDLE]
    assert "Make the same call again" in first
    assert "needle is here" in second
    assert routes(gate) == ["carried"]
