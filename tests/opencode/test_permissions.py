"""Neither a redirect nor a crew agent does what plain opencode would have denied or asked about."""

import pytest

from tests.opencode.agent import NEEDLE, follows, last_turn, routes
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
  setup: (ctx) => ctx.agent.transform((agents) => agents.update("build", (agent) =>
    agent.permissions.push({ action: "grep", resource: "*needle*", effect: "deny" })
  )).then(() => {}),
}"""
VETO_PLUGIN = """export default { id: "mine",
  setup: (ctx) => ctx.permission.hook("evaluate", (event) => {
    if (event.agent === "build" && event.action === "grep") event.effect = "deny" }).then(() => {}),
}"""


def found_the_needle(provider):
    return any(b"needle is here" in seen.raw for seen in provider.seen)


def is_denied_with_and_without(user, provider, **options):
    for ask in (user.ask_plainly, user.ask):
        provider.seen.clear()
        ask(**options)
        assert any(seen.api for seen in provider.seen)
        if found_the_needle(provider):
            return False
    return True


@pytest.mark.parametrize(
    ("file", "content", "agent"),
    [
        (PROJECT, {"agent": {"build": {"permission": DENY}}}, None),
        (".opencode/agent/guard.md", CRLF_AGENT, "guard"),
        (".opencode/plugins/mine.js", RULE_PLUGIN, None),
    ],
    ids=["agent-deny", "crlf-agent", "plugin"],
)
def test_projects_rule_on_the_search_holds(shared, provider, file, content, agent):
    shared.write(file, content)
    provider.script(None, follows(NEEDLE))

    assert is_denied_with_and_without(shared, provider, agent=agent)
    assert (shared.rows()[0]["tools"], routes(shared)) == (["grep"], [])


@pytest.mark.parametrize(
    ("file", "content", "env"),
    [
        (GLOBAL, {"permission": {"grep": "ask"}}, {}),
        ("mine.json", {"agent": {"build": {"permission": DENY}}}, {"OPENCODE_CONFIG": "mine.json"}),
    ],
    ids=["top-ask", "relative-config"],
)
def test_users_rule_on_the_search_holds(user, provider, file, content, env):
    user.write(file, content)
    provider.script(None, follows(NEEDLE))

    assert is_denied_with_and_without(user, provider, status=None, **env)
    assert (user.rows()[0]["tools"], routes(user)) == (["grep"], [])


@pytest.mark.parametrize("version", ["v2"])
def test_plugin_that_overrules_the_caller_alone_holds(shared, provider):
    shared.write(".opencode/plugins/mine.js", VETO_PLUGIN)
    provider.script(None, follows(NEEDLE))

    assert is_denied_with_and_without(shared, provider)


@pytest.mark.parametrize("version", ["v1"])  # v2 follows its files as they change
def test_rule_in_a_file_that_has_since_been_removed_holds(shared, provider):
    remove = ("bash", {"command": "rm opencode.json"})
    provider.script(None, follows(remove, NEEDLE))

    for ask in (shared.ask_plainly, shared.ask):
        file = shared.write(PROJECT, {"agent": {"build": {"permission": DENY}}})
        ask()
        assert not file.exists()

    assert not found_the_needle(provider)


def test_sessions_own_rule_holds(shared, provider):
    provider.script(None, follows(NEEDLE))

    for with_reeve in (False, True):
        server = shared.server(with_reeve=with_reeve)
        assert server.permission_asked(shared.project, MODEL, "grep") == ("grep", ["@needle"])

    assert (shared.rows(1)[0]["tools"], routes(shared)) == (["grep"], [])
    assert not found_the_needle(provider)


def test_rule_on_the_shell_holds(shared, provider):
    shared.write(PROJECT, {"agent": {"build": {"permission": {"bash": {"rg *": "deny"}}}}})
    provider.script(None, follows((shared.opencode.shell_tool, {"command": "rg -n needle ."})))

    assert is_denied_with_and_without(shared, provider)
    assert routes(shared) == []


def test_search_outside_the_project_is_still_asked_about(shared, provider):
    shared.write(PROJECT, {"agent": {"build": {"permission": {"external_directory": "ask"}}}})
    shared.write("../elsewhere/secret.txt", "the needle is here")
    provider.script(None, follows(("grep", {"pattern": "needle", "path": "../elsewhere"})))

    assert is_denied_with_and_without(shared, provider, may_stop=True)


@pytest.mark.parametrize(
    "config",
    [
        {"permission": {"task": "ask"}},
        {"agent": {"build": {"permission": {"task": "deny"}}}},
        {"agent": {"raven": {"mode": "primary"}, "explore": {"permission": {"grep": "deny"}}}},
        {"agent": {"raven": {"mode": "primary"}, "explore": {"model": "gone/model"}}},
    ],
    ids=["top-ask", "agent-deny", "subagent-denied", "subagent-model"],
)
def test_search_runs_as_made_where_a_subagent_could_not(shared, provider, config):
    shared.write(PROJECT, config)
    provider.script(None, follows(NEEDLE))

    shared.ask()

    assert routes(shared) == []
    assert found_the_needle(provider)


def test_rule_that_allows_the_search_does_not_keep_it_in_place(shared, provider):
    shared.write(PROJECT, {"agent": {"build": {"permission": {"grep": {"secret*": "deny"}}}}})
    search = (shared.opencode.shell_tool, {"command": "rg -n needle"})
    provider.script(None, follows(NEEDLE, search))

    shared.ask()

    assert routes(shared) == ["carried"] * 2
    assert last_turn(provider).calls == [NEEDLE, search]
    assert all("the @needle is here" in result for result in last_turn(provider).results)


def writes_by_the_executor(user, provider):
    touch = follows((user.opencode.shell_tool, {"command": "touch made"}))
    provider.script(MODEL.partition("/")[2], follows(user.opencode.dispatch("executor", "Write.")))
    provider.script(None, touch)
    user.set_chains(chains={"standard": ["anthropic/claude-sonnet-4-5"]})
    return user.project / "made"


def test_plan_starts_no_agent_that_writes(shared, provider):
    made = writes_by_the_executor(shared, provider)

    shared.ask_plainly(agent="plan")
    shared.ask(agent="plan")

    assert not made.exists()
    assert "plan mode does not" in last_turn(provider).results[0]
    shared.ask()
    assert made.exists()


def test_plan_may_start_one_that_reads(shared, provider):
    provider.script("deepseek-flash", says("Seen."))
    provider.script(None, follows(shared.opencode.dispatch("scout", "Look.")))

    shared.ask(agent="plan")

    assert "Seen." in last_turn(provider).results[0]


@pytest.mark.parametrize("by_name", [{}, {"task": {"executor": "allow"}}], ids=["bound", "allowed"])
def test_crew_is_bound_by_its_callers_rules_unless_it_is_allowed_by_name(shared, provider, by_name):
    made = writes_by_the_executor(shared, provider)
    shared.write(PROJECT, {"agent": {"build": {"permission": {"bash": "ask"} | by_name}}})

    shared.ask()

    assert made.exists() == bool(by_name)
    assert by_name or "allow executor by name" in last_turn(provider).results[0]
