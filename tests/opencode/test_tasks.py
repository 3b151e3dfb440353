"""Real opencode does a task through mitmdump, by the variables that it prints."""

from itertools import groupby

import pytest

from tests.opencode.agent import FLOOD, NEEDLE, follows, last_turn, routes
from tests.support.opencode import KEY, MODELS, model_of
from tests.support.provider import RESET, ScriptedResponse, error, json_response, says
from tests.support.wire import ANTHROPIC, CHAT, RESPONSES, TOKENS


def chain_to_spare(api):
    name = MODELS[api][0]
    return {"chains": {"c": [f"{name}/spare"]}, "chain_for_model": {f"{name}/*": "c"}}


def shows_the_carrying(provider, project):
    """The tool `raven_seek` is on offer, but no history may hold a trace of it."""
    histories = (seen.history for seen in provider.seen)
    sent = str([(history.texts, history.calls, history.results) for history in histories])
    return "raven" in sent.replace(str(project), "")


def test_task_survives_a_429_and_its_search_goes_to_raven(
    shared_by_variables, api, provider, project
):
    user = shared_by_variables
    name, model, _ = MODELS[api]
    user.set_chains(**chain_to_spare(api))
    provider.script(None, error(429, f"Slow down, {KEY}."))
    provider.script("spare", follows(NEEDLE))

    output = user.ask(model=model_of(api), title=None)

    assert "raven_seek" in output
    history = last_turn(provider)
    assert history.calls == [NEEDLE]
    assert history.results[0].startswith(
        f"Found 1 matches\n{project / 'notes.txt'}:\n  Line 2: the @needle"
    )
    assert not shows_the_carrying(provider, project)
    rows = user.rows(len(provider.seen) + 2)
    attempts = [row for row in rows if row["provider"] != "reeve"]
    assert sorted(row["model"] for row in attempts) == sorted(provider.models_requested)
    assert {row["status"] for row in attempts if row["model"] == model} == {"error"}
    turns = [row for row in attempts if row["kind"] == "turn" and row["status"] == "ok"]
    assert [row["redirects"] for row in turns] == [[{"tool": "grep", "route": "carried"}], []]
    assert {(row["asked"], row["agent"], row["dialect"]) for row in turns} == {
        (f"{name}/{model}", "build", api.name)
    }
    assert turns[0]["tokens"] == TOKENS
    assert {row["kind"] for row in attempts} == {"turn", "title"}
    own = [row for row in rows if row["provider"] == "reeve"]
    assert [(row["parent"], row["agent"]) for row in own] == [(turns[0]["session"], "raven")] * 2
    assert KEY not in str(rows) + user.log


def test_long_result_is_digested_and_the_same_call_again_is_raw(shared_by_variables, api, provider):
    _, model, small = MODELS[api]
    provider.script(model, follows(FLOOD, FLOOD))
    provider.script(small, says("Finding: see module_3.py:2.\nSources: module_3.py:77 as well."))

    shared_by_variables.ask("Find the needle.", model_of(api))

    digest, raw = last_turn(provider).results
    assert last_turn(provider).calls == [FLOOD, FLOOD]
    assert digest.startswith("Finding: see module_3.py:2.\n\n80 matches in 20 files")
    assert all(f"module_{number}.py: 1,2,3,4\n" in digest for number in range(20))
    assert ":77" not in digest
    assert digest.endswith("The same call again returns the raw result.")
    assert raw.startswith("Found 80 matches")
    assert len(digest) * 5 < len(raw)
    (question,) = (seen for seen in provider.seen if seen.model == small)
    assert "Find the needle." in question.history.texts[0]
    assert KEY in question.headers[api.key_header]
    assert routes(shared_by_variables) == ["carried"]


def test_carried_results_are_what_the_tools_give_without_reeve(
    opencode, new_gate, provider, project
):
    (project / "wide.txt").write_text(("wide " + "x" * 900 + "\n") * 100)
    calls = [
        NEEDLE,
        ("glob", {"pattern": "*.txt"}),
        ("grep", {"pattern": "absent", "path": "src"}),
        ("grep", {"pattern": "(unclosed"}),
        ("grep", {"pattern": "wide"}),
    ]
    provider.script(MODELS[ANTHROPIC][1], follows(calls))
    provider.script(MODELS[ANTHROPIC][2], error(500))
    gate = new_gate().start()

    def results():
        opencode.run(gate, project, ANTHROPIC)
        assert last_turn(provider).calls == calls
        # opencode names a new file for each result that it cuts, and lists files in any order.
        return [
            sorted(result.partition("tool_")[0].splitlines())
            for result in last_turn(provider).results
        ]

    carried = results()
    assert routes(gate) == ["carried"] * 5
    gate.configure({"enabled": False}, gate.raven_file)
    assert carried == results()
    assert len(routes(gate)) == 5


def test_history_is_the_same_after_a_restart(opencode, new_gate, provider, project):
    provider.script(MODELS[CHAT][1], follows(FLOOD))
    provider.script(MODELS[CHAT][2], says("Finding: many."))
    gate = new_gate().start()
    opencode.run(gate, project, CHAT)
    before = provider.seen[-1].body["messages"]

    gate.stop()
    opencode.run(gate.start(), project, CHAT, "--continue", prompt="And then?")

    assert before[-1]["content"].startswith("Finding: many.")
    assert provider.seen[-1].body["messages"][: len(before)] == before


def test_compaction_sees_the_models_own_calls(shared_by_variables, provider, project):
    user = shared_by_variables
    overflow = error(400, "The maximum context length is exceeded.", "context_length_exceeded")
    summary = "## Objective\n- Find it.\n\n## Work State\n- Found.\n\n## Next Move\n1. Say so."
    # v1 flattens the history into one text at once; v2 only if the whole of it overflows too.
    overflows = [overflow] * (1 if user.opencode.version == "v1" else 2)
    provider.script(None, follows(NEEDLE), *overflows, says(summary), says("All done."))

    user.ask()

    assert [row["kind"] for row in user.rows()][-2:] == ["compaction", "turn"]
    flattened = "\n".join(provider.seen[-2].history.texts)
    assert '[Assistant tool call]: grep({"pattern":"@needle"})\n[Tool result]: Found 1' in flattened
    assert not shows_the_carrying(provider, project)


@pytest.mark.parametrize("ending", ["reset", "close", "error"])
def test_failure_after_output_makes_opencode_retry_at_the_next_target(
    shared_by_variables, api, ending, provider
):
    user = shared_by_variables
    stream = api.stream("The first half")
    last = {
        "reset": [RESET],
        "close": [],
        "error": [api.error_event("Odd.", "insufficient_quota")],
    }[ending]
    provider.script(MODELS[api][1], ScriptedResponse([*stream.head, stream.output[0], 0.2, *last]))
    provider.script("spare", says("All done."))
    user.set_chains(**chain_to_spare(api))

    user.ask(model=model_of(api))

    assert provider.models_requested == [MODELS[api][1], "spare"]
    assert [(row["n"], row["status"]) for row in user.rows(2)] == [(1, "error"), (1, "ok")]


def test_the_agents_shell_still_works(opencode, new_gate, provider, project):
    commands = [
        "curl -sS https://api.anthropic.com/v1/models",
        "curl -sS https://docs.example.test/page",
        "curl -sS -d '{\"text\": 1}' http://app.example.test/api/messages",
    ]
    calls = [(opencode.shell_tool, {"command": command}) for command in commands]
    provider.script(MODELS[CHAT][1], follows(calls))
    provider.script(None, lambda seen: json_response({"host": seen.host}))
    gate = new_gate().start()

    opencode.run(gate, project, CHAT)

    results = [text.strip() for text in provider.seen[-1].history.results]
    assert results == [
        f'{{"host": "{host}"}}'
        for host in ("api.anthropic.com", "docs.example.test", "app.example.test")
    ]
    assert [row["provider"] for row in gate.rows(2)] == ["deepseek"] * 2
    assert "docs.example.test is tunnelled" in gate.output


@pytest.mark.parametrize("version", ["v2"])
@pytest.mark.parametrize("has_plugin", [True, False])
def test_compressed_requests_and_a_websocket_do_not_bypass_the_gate(
    opencode, has_plugin, new_gate, provider, project
):
    provider.script(None, error(429))
    provider.script("spare", says("All done."))
    gate = new_gate()
    gate.configure(chain_to_spare(RESPONSES))
    gate.configure({"enabled": False}, gate.raven_file)  # a changed body leaves uncompressed
    gate.start()
    config = {"providers": {"openai": {"settings": {"encoding": "gzip"}}}}

    env = gate.variables if has_plugin else gate.proxy_variables
    assert "All done." in opencode.run(gate, project, RESPONSES, config=config, **env)

    assert has_plugin or "<< 426" in gate.output
    assert [seen.headers.get("content-encoding") for seen in provider.seen] == ["gzip", None]


def test_rows_name_each_agent(shared_by_variables, provider):
    user = shared_by_variables
    provider.script(None, says("", [user.opencode.dispatch("general", "Look.")]), says("All done."))
    user.write("opencode.json", {"agent": {"lead": {"mode": "primary", "prompt": "You lead."}}})

    user.ask(agent="lead")
    user.ask(agent="plan")

    rows = user.rows(4)
    # With any plugin, v2 may send plan's reminder in a request of its own.
    agents = [name for name, _ in groupby(row["agent"] for row in rows)]
    assert agents == ["lead", "general", "lead", "plan"]
    assert rows[1]["parent"] == rows[0]["session"]
