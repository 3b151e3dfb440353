"""When opencode's config lets a call be carried."""

import json

import pytest

from opencode_reeve.config.jsonc import ConfigError
from opencode_reeve.dialects import Call
from opencode_reeve.opencode.accounts import Account
from opencode_reeve.opencode.agents import Agents
from opencode_reeve.opencode.subagents import SUBAGENT_TOOLS
from opencode_reeve.providers.catalog import Catalog
from opencode_reeve.providers.registry import Registry
from opencode_reeve.raven.carrier import NotRedirectedError, child_for

GREP = Call("grep", {"pattern": "needle"})
ASK = {"permission": {"grep": "ask"}}
OWN_RULE = {"agent": {"build": ASK}}
IN_FRONT_MATTER = "---\ndescription: Plans: well\npermission:\n  grep: ask\n---\n"
CONFIG = "repo/app/opencode.json"
ACCOUNTS = {
    "far": Account("https://far.example/v1", config_key="k", models={"m": {}}),
    "near": Account("http://localhost:1/v1", config_key="k", models={"m": {}}),
}


@pytest.fixture
def child(tmp_path):
    def child(files, call=GREP, system="You are opencode."):
        directory = tmp_path / "repo" / "app"
        directory.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
        tools = {"task": "Available agent types:\n- explore: Searches."}
        registry = Registry(Catalog(), ACCOUNTS, {})
        try:
            return child_for(
                call,
                Agents.read(directory),
                system,
                directory,
                SUBAGENT_TOOLS["task"],
                tools,
                registry,
            )
        except (NotRedirectedError, ConfigError):
            return None

    return child


@pytest.mark.parametrize(
    "config",
    [
        {},
        {"permission": {"bash": "ask", "edit": "deny"}},
        {"permission": {"*": "ask", "grep": "allow", "task": "allow"}},
        {"permission": {"grep": {"secret*": "deny"}, "task": {"general": "deny"}}},
        {"agent": {"build": {"permission": {"bash": "ask"}}}},
        {"agent": {"poet": {"prompt": "You write verse.", **ASK}}},
        {"agent": {"explore": {"model": "far/m"}}},
        {"agent": {"explore": {"permission": {"grep": "allow"}}}},
    ],
)
def test_carried(child, config):
    assert child({CONFIG: config}) == "explore"


@pytest.mark.parametrize(
    "config",
    [
        {"permission": "ask"},
        {"permission": {"grep": "allow", "*": "ask"}},
        {"permission": {"gr*": "deny"}},
        {"permission": {"grep": "{env:RULE}"}},
        {"permission": {"grep": {"*": "ask", "{env:X}": "allow"}}},
        {"permission": {"task": {"*": "ask"}}},
        {"tools": {"grep": False}},
        {"permissions": [{"action": "subagent", "resource": "explore", "effect": "ask"}]},
        {"permissions": "nonsense"},
        {
            "agents": {
                "build": {"permissions": [{"action": "grep", "resource": "*", "effect": "ask"}]}
            }
        },
        {"agent": {"build": {"permission": {"grep": {"secret*": "deny"}}}}},
        {"mode": {"build": {"tools": {"grep": False}}}},
        {"agent": {"promptless": ASK}},
        {"agent": {"poet": {"prompt": "{file:./poet.txt}", **ASK}}},
        {"agent": {"explore": {"disable": True}}},
        {"agent": {"explore": {"mode": "primary"}}},
        {"agent": {"explore": {"steps": 1}}},
        {"agent": {"explore": {"model": "near/m"}}},
        {"agent": {"explore": {"model": "far/retired"}}},
        "{broken",
    ],
)
def test_not_carried(child, config):
    assert child({CONFIG: config}) is None


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("home/.config/opencode/config.json", OWN_RULE),
        ("home/.opencode/opencode.jsonc", OWN_RULE),
        ("repo/opencode.jsonc", "\ufeff// mine\r\n" + json.dumps(OWN_RULE)),
        ("repo/.opencode/opencode.json", OWN_RULE),
        ("home/.config/opencode/agents/build.md", IN_FRONT_MATTER + "Build well."),
        ("repo/.opencode/agent/team/lead.md", IN_FRONT_MATTER),
        ("repo/.opencode/mode/build.md", "\ufeff" + IN_FRONT_MATTER.replace("\n", "\r\n")),
        ("repo/.opencode/agent/build.md", "---\npermission: [\n---\n"),
        ("repo/.opencode/agent/build.md", "---\npermission:\n  grep: ask\n"),
    ],
)
def test_rule_is_found_wherever_opencode_would_find_it(child, file, content):
    assert child({file: content}) is None


def test_rule_in_reeves_own_environment_counts(child, monkeypatch):
    monkeypatch.setenv("OPENCODE_PERMISSION", '{"grep": "ask"}')

    assert child({}) is None


def test_custom_agent_is_bound_by_its_own_rule(child):
    assert (
        child(
            {"repo/.opencode/agent/poet.md": IN_FRONT_MATTER + "You write verse."},
            system="You write verse.\n<env>",
        )
        is None
    )


def test_files_that_disagree_are_doubt(child):
    assert child({"repo/opencode.json": ASK, CONFIG: {"permission": {"grep": "allow"}}}) is None


def test_edit_is_seen_at_once(child):
    assert [child({CONFIG: {}}), child({CONFIG: OWN_RULE})] == ["explore", None]


def test_link_out_of_the_project_is_outside(child, tmp_path):
    assert child({}, Call("grep", {"pattern": "x", "path": "src/../lib"})) == "explore"
    try:
        (tmp_path / "repo" / "app" / "out").symlink_to(tmp_path)
    except OSError:
        pytest.skip("no symbolic links here")

    assert child({}, Call("grep", {"pattern": "x", "path": "out"})) is None
