"""The child ledger and the limits, in cases that real opencode cannot be put in."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import catalog
from tests.support.provider import HANG, Reply, error, says
from tests.support.wire import CHAT, session_headers

READ = ("read", {"path": "a"})


@pytest.fixture
def start(new_gate, home, provider):
    def start(**settings):
        gate = new_gate("--set", f"reeve_catalog={catalog.write(home)}", env={"ACME_API_KEY": "k"})
        gate.configure(settings)
        provider.script(None, says("", [READ]))
        return gate.start()

    return start


def post(gate, session, parent=None, history=(), model="one", api=CHAT):
    headers = session_headers(session, parent)
    body = api.request(model, tools=["read"], text=f"Task of {session}")
    body["messages"] += history
    with gate.client() as http:
        return http.post("https://acme.example.test" + api.path(model), json=body, headers=headers)


def report(child, text="Done."):
    order = {"description": "d", "prompt": f"Task of {child}", "subagent_type": "general"}
    wrapped = (
        f'<task id="{child}" state="completed">\n<task_result>\n{text}\n</task_result>\n</task>'
    )
    return CHAT.tool_use(
        "task", order, wrapped if text is not None else "[Tool execution was interrupted]"
    )


def states(gate, count):
    tasks = gate.tasks(lambda tasks: len(tasks) >= count)
    return {it["taskID"]: it["state"] for it in tasks}


def test_cost_of_nested_children_counts_for_the_whole_tree(start):
    gate = start(limits={"session_usd": 0.0015})

    for session, parent in (
        ("root", None),
        ("child", "root"),
        ("grandchild", "child"),
        ("grandchild", "child"),
    ):
        post(gate, session, parent).raise_for_status()

    tasks = gate.tasks(lambda tasks: tasks[0]["costUsd"] == 0.0012)
    assert [(it["parentSessionID"], it["tokens"]["output"]) for it in tasks] == [
        ("root", 60),
        ("child", 40),
    ]
    gate.stop()
    gate.start()
    refused = post(gate, "grandchild", "child")
    assert (refused.status_code, refused.headers["x-should-retry"]) == (424, "false")
    assert [post(gate, it).status_code for it in ("root", "another")] == [424, 200]


def test_daily_budget_counts_earlier_runs_and_any_client(start, provider, home):
    gate = start(limits={"daily_usd": 0.001})
    gate.ledger.write_text('{"ts": "2020-01-01T00:00:00.000Z", "cost_usd": 50}\n{"torn\n')
    assert [post(gate, it).status_code for it in "ab"] == [200, 200]
    gate.stop()
    gate.start()

    assert post(gate, "c").status_code == 200
    with gate.client() as http:
        refused = http.post(
            "https://acme.example.test/v1/chat/completions", json=CHAT.request("one")
        )

    assert (refused.status_code, "limits.daily_usd" in refused.text) == (424, True)
    assert len(provider.seen) == 3


def test_excess_waits_in_order_and_a_dead_child_frees_its_slot(start, provider):
    gate = start(limits={"default": 1, "models": {"other": 5}})
    post(gate, "first", "root")

    with ThreadPoolExecutor() as pool:
        waiting = []
        for name in ("second", "third"):
            waiting.append(pool.submit(post, gate, name, "root"))
            gate.tasks(lambda tasks, name=name: tasks[-1]["taskID"] == name and tasks[-1]["queued"])
        post(gate, "in another pool", "root", model="other")
        post(gate, "nested", "first")  # in its parent's slot
        assert not any(it.done() for it in waiting)
        provider.script(None, says("Done."), error(400), says("", [READ]))
        post(gate, "nested", "first")
        post(gate, "first", "root")
        waiting[0].result(10)
        assert not waiting[1].done()
        gate.configure({"limits": {"default": 2, "models": {"other": 5}}})
        waiting[1].result(10)

    assert states(gate, 5)["first"] == "error"


def test_restart_marks_children_uncertain_and_their_parents_settle_them(start, provider):
    gate = start()
    for name in ("goes on", "done", "interrupted", "vanished"):
        post(gate, name, "root")
    states(gate, 4)
    gate.process.kill()
    gate.process.wait()
    gate.start()
    gate.tasks(lambda tasks: all(it["statusUncertain"] for it in tasks))

    post(gate, "goes on", "root")
    (call, done), (other, interrupted) = report("done"), report("interrupted", None)
    call["tool_calls"] += other["tool_calls"]
    post(gate, "root", history=[call, done, interrupted])

    tasks = gate.tasks(lambda tasks: not any(it["statusUncertain"] for it in tasks))
    assert [it["state"] for it in tasks] == ["running", "completed", "reconciled", "reconciled"]


def test_report_reads_the_same_on_every_turn_and_after_a_restart(start, provider):
    gate = start()
    post(gate, "child", "root")
    history = report("child", "")
    post(gate, "root", history=history)
    (first,) = provider.seen[-1].history.results

    gate.stop()
    post(gate.start(), "child", "root")
    post(gate, "root", history=[*history, *CHAT.tool_use(*READ, "x")])

    assert "did not finish: it ended without an answer" in first
    assert provider.seen[-1].history.results == [first, "x"]


def test_child_that_stalls_twice_is_ended_and_one_in_a_tool_is_not(start, provider):
    gate = start(policy={"stream_idle_ms": 300})
    post(gate, "in a tool", "root")
    provider.script(None, Reply([HANG]))

    replies = [post(gate, "stalls", "root") for _ in range(3)]

    assert [it.status_code for it in replies] == [502, 502, 200]
    assert "stalled for 0.3 s" in replies[2].text
    gate.tasks(lambda tasks: tasks[-1]["endedAt"])
    assert states(gate, 2) == {"in a tool": "running", "stalls": "error"}


def test_same_call_with_the_same_result_is_flagged(start):
    gate = start()
    turns = [it for _ in range(5) for it in CHAT.tool_use(*READ, "x")]

    post(gate, "child", "root", turns[:-2])
    post(gate, "child", "root", turns)

    assert [row["detail"] for row in gate.rows(2)] == [
        None,
        "repeats one read call, to the same result",
    ]
    gate.tasks(lambda tasks: tasks[0]["repeating"] == "read")


def test_broken_view_is_rebuilt_and_the_plugins_tasks_are_kept(start, home):
    view = home / ".reeve" / "ledger.json"
    view.parent.mkdir()
    old = {
        "taskID": "old",
        "parentSessionID": "p",
        "agent": "scout",
        "state": "completed",
        "startedAt": 1,
    }
    view.write_text(json.dumps({"plugin": "reeve", "tasks": [old]}))
    gate = start()
    post(gate, "new", "root")
    before = gate.tasks(lambda tasks: len(tasks) == 2 and tasks[1]["costUsd"])
    gate.process.kill()
    gate.process.wait()

    view.write_text('{"tasks": [{"taskID"')
    gate.start().wait_for_output("which was broken")

    assert gate.tasks() == [before[0], before[1] | {"statusUncertain": True}]
    assert json.loads(view.read_text())["counts"].items() >= {"total": 2, "running": 1}.items()
