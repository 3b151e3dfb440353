"""Neither a redirect nor a crew agent does what plain opencode would have denied or asked about."""

import json

import pytest

from tests.opencode.agent import NEEDLE, follows, last_turn
from tests.support.provider import says
from tests.support.user import MODEL

GLOBAL, PROJECT = "~/.config/opencode/opencode.jsonc", "opencode.json"
DENY = {"grep": {"*": "allow", "*needle*": "deny"}}
CRLF_AGENT = (
    '---\nmode: primary\npermission:\n  grep:\n    "*needle*": deny\n---\nYou guard.\nWell.\n'
).replace("\n", "\r\n")
RULE_PLUGIN = """export default { id: "mine",
  server: async () => ({ config: async (config) => {
    config.agent.build = { permission: { grep: { "*needle*": "deny" } } } } }),
  setup: (ctx) => ctx.agent.transform((agents) => agents.update("build", (it) =>
    it.permissions.push({ action: "grep", resource: "*needle*", effect: "deny" }))).then(() => {}),
}"""
VETO_PLUGIN = """export default { id: "mine",
  setup: (ctx) => ctx.permission.hook("evaluate", (it) => {
    if (it.agent === "build" && it.action === "grep") it.effect = "deny" }).then(() => {}),
}"""


def found_the_needle(provider):
    return any(b"needle is here" in seen.raw for seen in provider.seen)


def is_denied_with_and_without(user, provider, *words, **env):
    for ask in (user.ask_plainly, user.ask):
        provider.seen.clear()
        ask(*words, status=None, **env)
        assert any(seen.api for seen in provider.seen)
        if found_the_needle(provider):
            return False
    return True


@pytest.mark.parametrize(
    ("file", "content", "words", "env"),
    [
        (GLOBAL, {"permission": {"grep": "ask"}}, (), {}),
        (PROJECT, {"agent": {"build": {"permission": DENY}}}, (), {}),
        (".opencode/agent/guard.md", CRLF_AGENT, ("--agent", "guard"), {}),
        (
            "mine.json",
            {"agent": {"build": {"permission": DENY}}},
            (),
            {"OPENCODE_CONFIG": "mine.json"},
        ),
        (".opencode/plugins/mine.js", RULE_PLUGIN, (), {}),
    ],
    ids=["top-ask", "agent-deny", "crlf-agent", "relative-config", "plugin"],
)
def test_rule_on_the_search_holds(user, provider, file, content, words, env):
    user.write(file, content)
    provider.script(None, follows(NEEDLE))

    assert is_denied_with_and_without(user, provider, *words, **env)
    assert (user.rows()[0]["tools"], user.routes()) == (["grep"], [])


@pytest.mark.parametrize("opencode", ["v2"], indirect=True)
def test_plugin_that_overrules_the_caller_alone_holds(user, provider):
    user.write(".opencode/plugins/mine.js", VETO_PLUGIN)
    provider.script(None, follows(NEEDLE))

    assert is_denied_with_and_without(user, provider)


@pytest.mark.parametrize("opencode", ["v1"], indirect=True)  # v2 follows its files as they change
def test_rule_in_a_file_that_has_since_been_removed_holds(user, provider):
    remove = ("bash", {"command": "rm opencode.json"})
    provider.script(None, follows(remove, NEEDLE))

    for ask in (user.ask_plainly, user.ask):
        file = user.write(PROJECT, {"agent": {"build": {"permission": DENY}}})
        ask()
        assert not file.exists()

    assert not found_the_needle(provider)


def test_sessions_own_rule_holds(user, provider):
    provider.script(None, follows(NEEDLE))

    for with_reeve in (False, True):
        with user.serving(with_reeve=with_reeve) as server:
            assert server.asks_after(server.session(asking="grep")) == ("grep", ["@needle"])

    assert (user.rows()[0]["tools"], user.routes()) == (["grep"], [])
    assert not found_the_needle(provider)


def test_rule_on_the_shell_holds(user, opencode, provider):
    user.write(PROJECT, {"agent": {"build": {"permission": {"bash": {"rg *": "deny"}}}}})
    provider.script(None, follows((opencode.shell_tool, {"command": "rg -n needle ."})))

    assert is_denied_with_and_without(user, provider)
    assert user.routes() == []


def test_search_outside_the_project_is_still_asked_about(user, provider):
    user.write(PROJECT, {"agent": {"build": {"permission": {"external_directory": "ask"}}}})
    user.write("../elsewhere/secret.txt", "the needle is here")
    provider.script(None, follows(("grep", {"pattern": "needle", "path": "../elsewhere"})))

    assert is_denied_with_and_without(user, provider)


@pytest.mark.parametrize(
    "config",
    [
        {"permission": {"task": "ask"}},
        {"agent": {"build": {"permission": {"task": "deny"}}}},
        {"agent": {"raven": {"mode": "primary"}, "explore": {"permission": {"grep": "deny"}}}},
        {"agent": {"raven": {"mode": "primary"}, "explore": {"model": "gone/model"}}},
    ],
    ids=["top-ask", "agent-deny", "child-denied", "child-model"],
)
def test_search_runs_as_made_where_a_child_could_not(user, provider, config):
    user.write(PROJECT, config)
    provider.script(None, follows(NEEDLE))

    user.ask()

    assert user.routes() == []
    assert found_the_needle(provider)


def test_rule_that_allows_the_search_does_not_keep_it_in_place(user, opencode, provider):
    user.write(PROJECT, {"agent": {"build": {"permission": {"grep": {"secret*": "deny"}}}}})
    search = (opencode.shell_tool, {"command": "rg -n needle"})
    provider.script(None, follows(NEEDLE, search))

    user.ask()

    assert user.routes() == ["carried"] * 2
    assert last_turn(provider).calls == [NEEDLE, search]
    assert all("the @needle is here" in it for it in last_turn(provider).results)


def writes_by_the_executor(user, provider):
    touch = follows((user.opencode.shell_tool, {"command": "touch made"}))
    provider.script(MODEL.partition("/")[2], follows(user.opencode.dispatch("executor", "Write.")))
    provider.script(None, touch)
    user.set_chains(chains={"standard": ["anthropic/claude-sonnet-4-5"]})
    return user.project / "made"


def test_plan_starts_no_agent_that_writes(user, provider):
    made = writes_by_the_executor(user, provider)

    user.ask_plainly("--agent", "plan")
    user.ask("--agent", "plan")

    assert not made.exists()
    assert "plan mode does not" in last_turn(provider).results[0]
    user.ask()
    assert made.exists()


def test_plan_may_start_one_that_reads(user, opencode, provider):
    provider.script("deepseek-flash", says("Seen."))
    provider.script(None, follows(opencode.dispatch("scout", "Look.")))

    user.ask("--agent", "plan")

    assert "Seen." in last_turn(provider).results[0]


def test_crew_is_bound_by_its_callers_rules_unless_it_is_allowed_by_name(user, provider):
    made, rules = writes_by_the_executor(user, provider), {"bash": "ask"}

    def ask():
        user.ask(OPENCODE_CONFIG_CONTENT=json.dumps({"agent": {"build": {"permission": rules}}}))

    ask()
    assert not made.exists()
    assert "allow executor by name" in last_turn(provider).results[0]
    rules["task"] = {"executor": "allow"}
    ask()
    assert made.exists()
