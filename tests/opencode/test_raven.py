"""Raven's routes, its agent and its command in real opencode."""

import json
import subprocess
import sys
from pathlib import Path

from tests.opencode.agent import FLOOD, NEEDLE, follows, last_turn, routes
from tests.support.mitmdump import REEVE, bare_environment
from tests.support.opencode import MODELS, model_of
from tests.support.provider import ScriptedResponse, says
from tests.support.wire import CHAT, RESPONSES

MCP_SERVER = Path(__file__).with_name("docs_server.py")


def raven_config(home, project):
    command = [*REEVE, "raven", "config"]
    return json.loads(subprocess.check_output(command, cwd=project, env=bare_environment(home)))


def test_shell_web_and_mcp_searches_are_condensed_in_place(opencode, new_gate, provider, project):
    _, model, small = MODELS[CHAT]
    docs = ("context7_query-docs", {"query": "retries"})
    if opencode.version == "v2":
        docs = (
            "execute",
            {"code": 'return await tools.context7["query-docs"]({query: "retries"})'},
        )
    search = (opencode.shell_tool, {"command": "cd src && rg -n flood_ | sort"})
    work = (opencode.shell_tool, {"command": "cat src/*.py"})
    fetch = ("webfetch", {"url": "https://docs.example.test/page"})
    provider.script(model, follows([search, work, fetch], docs))
    provider.script(small, says("Finding: it is `compute`."))
    provider.script(
        None, ScriptedResponse([b"Use compute. " * 2000], headers={"content-type": "text/plain"})
    )
    server = {"type": "local", "command": [sys.executable, str(MCP_SERVER)]}
    gate = new_gate().start()

    opencode.run(gate, project, CHAT, config={"mcp": {"context7": server}}, **gate.proxy_variables)

    matches, whole, page, documentation = last_turn(provider).results
    assert "80 matches in 20 files" in matches
    assert whole.count("flood_") == 80
    assert all(
        digest.startswith("Finding: it is `compute`.") for digest in (matches, page, documentation)
    )
    assert routes(gate) == ["in place"] * 3
    assert provider.models_requested.count(model) == 3


def test_search_that_cannot_be_carried_is_condensed_in_place(
    shared_by_variables, provider, project
):
    user = shared_by_variables
    _, model, small = MODELS[CHAT]
    (project / "opencode.json").write_text(
        '{"agent": {"build": {"permission": {"task": {"raven": "ask", "explore": "ask"}}}}}'
    )
    dispatch = user.opencode.dispatch("general", "Look.")

    def respond(seen):
        is_subagent = "x-opencode-parent-session-id" in seen.headers
        return (follows(FLOOD) if is_subagent else follows(FLOOD, dispatch))(seen)

    provider.script(model, respond)
    provider.script(small, says("Finding: many."))

    user.ask()

    agents = [
        row["agent"]
        for row in user.rows()
        for redirect in row["redirects"]
        if redirect["route"] == "in place"
    ]
    assert agents == ["build", "general"]
    assert "same call again returns it raw" in provider.seen[-2].history.system


def test_subagent_that_may_nest_has_its_search_carried(shared_by_variables, provider):
    user, opencode = shared_by_variables, shared_by_variables.opencode
    config = (
        {"subagent_depth": 2}
        if opencode.version == "v1"
        else {"experimental": {"subagent_depth": 2}}
    )
    config["agent"] = {
        "deep": {"mode": "subagent", "prompt": "You dig.", "permission": {"task": "allow"}}
    }
    user.write("opencode.json", config)
    dispatch = opencode.dispatch("deep", "Look.")
    provider.script(
        None, lambda seen: follows(NEEDLE if "You dig." in seen.history.system else dispatch)(seen)
    )

    user.ask()

    assert routes(user) == ["carried"] * (opencode.version == "v1")  # v2 does not tell its limit
    assert "the @needle is here" in provider.seen[-2].history.results[0]


def test_question_goes_to_the_cheap_model_and_its_citations_are_checked(
    shared_by_variables, api, provider
):
    user, opencode = shared_by_variables, shared_by_variables.opencode
    _, model, small = MODELS[api]
    seek = ("raven_seek", {"query": 'Where is "@notes.txt" used?'})
    report = "Finding: in notes.txt:2.\nAlso in main.py:7."
    provider.script(model, follows(seek))
    provider.script(small, says("", [FLOOD, NEEDLE]), says(report))

    user.ask(model=model_of(api))

    first, searching, reporting, last = provider.seen
    assert [seen.model for seen in provider.seen] == [model, small, small, model]
    assert first.history.tools == last.history.tools
    assert searching.history.texts[0].startswith(seek[1]["query"])
    assert b"needle is here" not in searching.raw
    assert reporting.history.results[0].startswith("Found 80 matches")
    assert {"raven_seek", opencode.subagent_tool, opencode.shell_tool, "edit", "write"}.isdisjoint(
        searching.history.tools
    )
    assert last.history.calls == [seek]
    assert last.history.results[0].startswith("Finding: in notes.txt:2.\n\nLeft out")
    rows = user.rows(4)
    assert [row["kind"] for row in rows] == ["turn", "raven", "raven", "turn"]
    assert rows[-1]["saved"]["bytes"] > 10_000


def test_ravens_agent_is_bound_by_the_users_rules_and_cannot_write(
    shared_by_variables, home, provider, project
):
    user, opencode = shared_by_variables, shared_by_variables.opencode
    _, model, small = MODELS[CHAT]
    config = raven_config(home, project) | {"permission": {"grep": {"*needle*": "deny"}}}
    user.write("opencode.json", config)
    tries = [
        NEEDLE,
        (opencode.shell_tool, {"command": "touch made"}),
        ("write", opencode.path_argument(project / "made") | {"content": ""}),
    ]
    provider.script(model, follows(opencode.dispatch("raven", "Look.")))
    provider.script(small, follows(tries))

    user.ask()

    assert len(provider.seen[-2].history.results) == 3
    assert b"needle is here" not in provider.seen[-2].raw
    assert not (project / "made").exists()


def test_command_is_answered_by_the_proxy(opencode, new_gate, provider, project):
    provider.script(None, follows(NEEDLE))
    gate = new_gate().start()
    by_name = (
        ["--command", "raven", "timeout", "20"]
        if opencode.version == "v1"
        else ["/raven timeout 20"]
    )

    assert "Raven is off." in opencode.run(
        gate, project, RESPONSES, prompt="/raven off", title=True
    )
    assert "is now 20" in opencode.run(gate, project, RESPONSES, "--continue", *by_name, prompt="")

    assert provider.seen == []
    opencode.run(gate, project, RESPONSES, "--continue")
    assert (routes(gate), b'_reeve"' in provider.seen[-1].raw) == ([], False)
