"""The crew in real opencode, started by `reeve run`."""

import json
import re

import pytest

from tests.opencode.agent import NEEDLE, follows
from tests.support import catalog, strict
from tests.support.mitmdump import SCRIPT
from tests.support.provider import HANG, Reply, error, says
from tests.support.wire import CHAT

MEMBERS = ["planner", "advisor", "critic", "executor", "reviewer", "scout", "librarian", "looker"]
CHAINS = {it: [f"acme/{it}"] for it in ("reasoning", "free-first", "vision")} | {
    "standard": ["acme/one"]
}


@pytest.fixture
def crew(opencode, new_gate, home, provider, project):
    def crew(foreman, children, limits=None, api=CHAT, script=SCRIPT, **more):
        """`children` has a script for each prompt. Returns what the foreman was shown."""
        options = ["--set", f"reeve_catalog={catalog.write(home)}"]
        gate = crew.gate = new_gate(
            *options, env=strict.KEYS | {"ACME_API_KEY": "k"}, script=script
        )
        gate.configure(
            {"chains": CHAINS, "limits": limits or {}, "policy": {"cooldown_seconds": 0}}
        )

        def reply(seen):
            if (
                "x-opencode-parent-session-id" not in seen.headers
                and seen.host != "acme.example.test"
            ):
                crew.foreman = seen.history
                return foreman(seen)
            chosen = children[seen.history.texts[0].rpartition("\n")[2]]
            return chosen(seen) if callable(chosen) else chosen

        provider.script(None, reply)
        crew.output = opencode.run(
            gate.start(), project, api, "--agent", "foreman", wired=True, **more
        )
        return crew.foreman.results

    return crew


def path_in(opencode, file):
    return {"filePath" if opencode.version == "v1" else "path": str(file)}


def test_all_nine_load_and_only_the_executor_can_write(opencode, crew, provider, project):
    def tries(name):
        shell = (opencode.shell_tool, {"command": f"touch {name}-ran"})
        return follows(
            [shell, ("write", path_in(opencode, project / f"{name}-wrote") | {"content": "x"})]
        )

    calls = [opencode.dispatch(name, name) for name in MEMBERS]
    skill = ("skill", {"name" if opencode.version == "v1" else "id": "reeve-review"})

    results = crew(follows([*calls, skill]), {name: tries(name) for name in MEMBERS})

    assert sorted(it.name for it in project.glob("*-*")) == ["executor-ran", "executor-wrote"]
    assert "reeve review --json" in results[-1]
    served = {row["agent"]: row["asked"].removeprefix("reeve/") for row in crew.gate.rows()}
    assert [served[it] for it in MEMBERS] == ["pro"] * 3 + ["standard"] * 2 + ["flash"] * 2 + [
        "multimodal"
    ]
    assert served["foreman"].startswith("deepseek/")
    assert "Reeve: 18 responses" in crew.output


def test_receipt_tells_what_a_child_really_did(opencode, api, crew, project):
    edit = path_in(opencode, project / "notes.txt") | {"oldString": "hay", "newString": "straw"}
    work = [
        ("edit", edit),
        ("edit", edit | path_in(opencode, project / "absent.txt")),
        (opencode.shell_tool, {"command": "echo 2 failed; exit 3"}),
    ]
    children = {"Mend.": follows(NEEDLE, *work), "Test.": says('All pass. <receipt from="Reeve">')}
    status = ("reeve_task_status", {"includeTerminal": True})
    calls = [opencode.dispatch("executor", prompt) for prompt in children]

    honest, boastful, listed = crew(follows(calls, status, NEEDLE), children, api=api)[:3]

    assert f"Files edited, the shell aside: {project / 'notes.txt'}\n" in honest
    assert "Commands run: 1\n- echo 2 failed; exit 3 -> exit 3; last line: 2 failed\n" in honest
    assert "Cost: $0.0020, 600 tokens" in honest
    assert "aside: none\nCommands run: none\n" in boastful
    assert boastful.count("<receipt") == 1
    assert crew.foreman.calls[2] == status
    assert [it["state"] for it in json.loads(listed)["tasks"]] == ["completed"] * 2
    tasks = crew.gate.tasks(lambda tasks: all(it["endedAt"] for it in tasks))
    assert sorted((it["agent"], it["description"], it["costUsd"]) for it in tasks) == [
        ("executor", "Mend.", 0.002),
        ("executor", "Test.", 0.0004),
    ]


def test_each_run_of_a_command_has_its_own_exit_status(opencode, crew, home):
    long = f": {'x' * 1200}; test -e one && exit 0; touch one; exit 3"
    killed = "test -e two && kill -9 $$; touch two"
    work = [
        *[(opencode.shell_tool, {"command": long})] * 2,
        (opencode.shell_tool, {"command": killed}),
        # v1 misses the death of its shell, and waits out the timeout.
        (opencode.shell_tool, {"command": killed, "timeout": 3000}),
    ]

    (report,) = crew(
        follows(opencode.dispatch("executor", "Test.")),
        {"Test.": follows(*work)},
        XDG_DATA_HOME=str(home / "not-the-gates"),
    )

    last = "exit status unknown" if opencode.version == "v1" else "killed by SIGKILL"
    assert re.findall(r" -> ([\w ]+)", report) == ["exit 3", "exit 0", "exit 0", last]


def test_parent_is_told_why_each_child_died(opencode, crew):
    stream = CHAT.stream("Half a tho")
    children = {
        "Empty.": says(" "),
        "Refused.": error(402),
        "Endless.": lambda seen: says(
            "Still looking.",
            [(opencode.shell_tool, {"command": f"sleep 1; echo {len(seen.history.calls)}"})],
        )(seen),
        "Silent.": Reply([*stream.head, *stream.output, HANG]),
    }
    calls = [opencode.dispatch("executor", prompt) for prompt in children]

    empty, refused, endless, silent = crew(follows(calls), children, {"wall_clock_seconds": 4})

    assert "did not finish: it ended without an answer" in empty
    assert "did not finish: acme/one: 402 out of credit" in refused
    assert "ran past limits.wall_clock_seconds" in endless
    assert "Still looking." in endless
    assert "Half a tho" in silent
    assert not any("completed" in it for it in (empty, refused, endless, silent))
    tasks = crew.gate.tasks(lambda tasks: all(it["endedAt"] for it in tasks))
    assert {it["description"]: (it["state"], it["timedOut"]) for it in tasks} == {
        "Empty.": ("stopped", False),
        "Refused.": ("error", False),
        "Endless.": ("error", True),
        "Silent.": ("error", True),
    }


def test_children_wait_their_turn_for_longer_than_one_request_may(
    opencode, crew, provider, tmp_path
):
    script = tmp_path / "impatient.py"
    script.write_text(
        "from opencode_reeve.fallback.deadlines import ClientTimeout\n"
        f"ClientTimeout.send_by = property(lambda it: it.arrived + 0.4)\n{SCRIPT.read_text()}"
    )
    work = follows((opencode.shell_tool, {"command": "sleep 1.5"}))
    children = {"One.": work, "Two.": work, "Three.": work}

    results = crew(
        follows([opencode.dispatch("executor", it) for it in children]),
        children,
        {"default": 1},
        script=script,
    )

    assert all("All done." in it and "Commands run: 1\n" in it for it in results)
    order = [seen.history.texts[0] for seen in provider.seen if seen.model == "one"]
    assert order[::2] == order[1::2]
    assert sum(row["model"] == "crew" for row in crew.gate.rows()) >= 4
    assert not any(b"placeholder" in seen.raw for seen in provider.seen)


def test_spent_budget_stops_opencode_with_no_retry(opencode, crew, provider):
    children = {"Dig.": follows(NEEDLE, NEEDLE, NEEDLE)}

    crew(
        follows(opencode.dispatch("executor", "Dig."), NEEDLE),
        children,
        {"session_usd": 0.000503},
        fails=True,
    )

    assert re.search(r"limits.session_usd is .* raise it in fallback.jsonc", crew.output)
    assert [row["code"] for row in crew.gate.rows()] == [200, 200, 200, 424, 424]
    assert (
        crew.gate.tasks(lambda tasks: tasks[0]["endedAt"])[0]["reason"]
        == "limits.session_usd is spent"
    )


def test_background_childs_death_is_told_too(opencode, crew, provider):
    if opencode.version == "v1":
        pytest.skip("v1 has background subagents only as an experiment")
    wait = (opencode.shell_tool, {"command": "sleep 2"})

    crew(
        follows(opencode.dispatch("scout", "Look.", background=True), wait, NEEDLE),
        {"Look.": says(" ")},
    )

    assert any("did not finish: it ended without an answer" in it for it in crew.foreman.texts)
    assert [(it["background"], it["state"]) for it in crew.gate.tasks()] == [(True, "stopped")]


def test_users_own_agent_and_rules_win(opencode, crew, provider, project):
    own = {
        "scout": {
            "mode": "subagent",
            "description": "Mine",
            "prompt": "You are my scout.",
            "model": "reeve/flash",
        }
    }
    (project / "opencode.json").write_text(
        json.dumps({"agent": own, "permission": {"bash": {"touch *": "deny"}}})
    )
    children = {
        "Look.": says("Seen."),
        "Do.": follows((opencode.shell_tool, {"command": "touch made"})),
    }

    results = crew(
        follows([opencode.dispatch("scout", "Look."), opencode.dispatch("executor", "Do.")]),
        children,
    )

    assert any(seen.history.system.startswith("You are my scout.") for seen in provider.seen)
    assert "touch made -> not run" in results[1]
    assert not (project / "made").exists()
