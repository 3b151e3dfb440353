"""The ledger of subagents, their limits, and what the passing of time does to them."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.client import ACME, post_turn
from tests.support.mitmdump import wait_for
from tests.support.plugin import Plugin
from tests.support.provider import HANG, ScriptedResponse, error, says
from tests.support.wire import CHAT

READ = ("read", {"path": "a"})
RUNNING, UNCERTAIN = ("running", False, None), ("running", True, None)
MISSING = ("reconciled", False, "child_session_missing")
DAY = 86_400


@pytest.fixture
def start(in_process_gate, provider):
    """Starts a gate with these settings. Each response calls a tool, so a subagent goes on."""

    def start(**settings):
        provider.script(None, says("", [READ]))
        in_process_gate.configure(settings)
        return in_process_gate.start()

    return start


@pytest.fixture
def plugin_of(in_process_gate, tmp_path):
    return lambda run, depth=2: Plugin(in_process_gate, tmp_path, depth, run)


def report(subagent, text="Done."):
    order = {"description": "d", "prompt": f"Task of {subagent}", "subagent_type": "general"}
    wrapped = (
        f'<task id="{subagent}" state="completed">\n<task_result>\n{text}\n</task_result>\n</task>'
    )
    return CHAT.tool_use(
        "task", order, wrapped if text is not None else "[Tool execution was interrupted]"
    )


def states(gate, count):
    tasks = gate.tasks(lambda tasks: len(tasks) >= count)
    return {task["taskID"]: task["state"] for task in tasks}


def test_background_subagent_is_known_though_its_parent_has_gone_on(start, provider):
    gate = start()
    order = {"description": "Look", "prompt": "Task of late", "subagent_type": "general"}
    provider.script(None, says("", [("task", order | {"background": True})]), says("", [READ]))

    for session, parent in (("root", None), ("root", None), ("late", "root")):
        post_turn(gate, session, parent)

    (task,) = gate.tasks()
    assert (task["agent"], task["description"], task["background"]) == ("general", "Look", True)


def test_cost_of_nested_subagents_counts_for_the_whole_tree(start):
    gate = start(limits={"session_usd": 0.0015})

    for session, parent in (
        ("root", None),
        ("subagent", "root"),
        ("nested", "subagent"),
        ("nested", "subagent"),
    ):
        post_turn(gate, session, parent).raise_for_status()

    tasks = gate.tasks(lambda tasks: tasks[0]["costUsd"] == 0.0012)
    assert [(task["parentSessionID"], task["tokens"]["output"]) for task in tasks] == [
        ("root", 60),
        ("subagent", 40),
    ]
    gate.stop()
    gate.start()
    refused = post_turn(gate, "nested", "subagent")
    assert (refused.status_code, refused.headers["x-should-retry"]) == (424, "false")
    assert [post_turn(gate, session).status_code for session in ("root", "another")] == [424, 200]


def test_daily_budget_counts_earlier_runs_and_any_client(start, provider):
    gate = start(limits={"daily_usd": 0.001})
    gate.ledger.write_text('{"ts": "2020-01-01T00:00:00.000Z", "cost_usd": 50}\n{"torn\n')
    assert [post_turn(gate, session).status_code for session in "ab"] == [200, 200]
    gate.stop()
    gate.start()

    assert post_turn(gate, "c").status_code == 200
    with gate.client() as http:
        refused = http.post(f"{ACME}/v1/chat/completions", json=CHAT.request("one"))

    assert (refused.status_code, "limits.daily_usd" in refused.text) == (424, True)
    assert len(provider.seen) == 3


def test_excess_waits_in_order_and_a_dead_subagent_frees_its_slot(start, provider):
    gate = start(limits={"default": 1, "models": {"other": 5}})
    post_turn(gate, "first", "root")

    with ThreadPoolExecutor() as pool:
        waiting = []
        for name in ("second", "third"):
            waiting.append(pool.submit(post_turn, gate, name, "root"))
            gate.tasks(lambda tasks, name=name: tasks[-1]["taskID"] == name and tasks[-1]["queued"])
        post_turn(gate, "in another pool", "root", model="other")
        post_turn(gate, "nested", "first")  # in its parent's slot
        assert not any(future.done() for future in waiting)
        provider.script(None, says("Done."), error(400), says("", [READ]))
        post_turn(gate, "nested", "first")
        post_turn(gate, "first", "root")
        waiting[0].result(10)
        assert not waiting[1].done()
        gate.configure({"limits": {"default": 2, "models": {"other": 5}}})
        waiting[1].result(10)

    assert states(gate, 5)["first"] == "error"


def test_restart_marks_subagents_uncertain_and_their_parents_settle_them(start, provider):
    gate = start()
    for name in ("goes on", "done", "interrupted", "vanished"):
        post_turn(gate, name, "root")
    states(gate, 4)
    gate.kill()
    gate.start()
    gate.tasks(lambda tasks: all(task["statusUncertain"] for task in tasks))

    post_turn(gate, "goes on", "root")
    (call, done), (other, interrupted) = report("done"), report("interrupted", None)
    call["tool_calls"] += other["tool_calls"]
    post_turn(gate, "root", history=[call, done, interrupted])

    tasks = gate.tasks(lambda tasks: not any(task["statusUncertain"] for task in tasks))
    assert [task["state"] for task in tasks] == ["running", "completed", "reconciled", "reconciled"]


def test_report_reads_the_same_on_every_turn_and_after_a_restart(start, provider):
    gate = start()
    post_turn(gate, "subagent", "root")
    history = report("subagent", "")
    post_turn(gate, "root", history=history)
    (first,) = provider.seen[-1].history.results

    gate.stop()
    post_turn(gate.start(), "subagent", "root")
    post_turn(gate, "root", history=[*history, *CHAT.tool_use(*READ, "x")])

    assert "did not finish: it ended without an answer" in first
    assert provider.seen[-1].history.results == [first, "x"]


def test_subagent_that_stalls_twice_is_ended_and_one_in_a_tool_is_not(start, provider):
    gate = start()
    post_turn(gate, "in a tool", "root")
    gate.configure({"policy": {"stream_idle_ms": 50}})
    provider.script(None, ScriptedResponse([HANG]))

    responses = [post_turn(gate, "stalls", "root") for _ in range(3)]

    assert [response.status_code for response in responses] == [502, 502, 200]
    assert "stalled for 0.05 s" in responses[2].text
    gate.tasks(lambda tasks: tasks[-1]["endedAt"])
    assert states(gate, 2) == {"in a tool": "running", "stalls": "error"}


def test_same_call_with_the_same_result_is_flagged(start):
    gate = start()
    turns = [message for _ in range(5) for message in CHAT.tool_use(*READ, "x")]

    post_turn(gate, "subagent", "root", turns[:-2])
    post_turn(gate, "subagent", "root", turns)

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
    post_turn(gate, "new", "root")
    before = gate.tasks(lambda tasks: len(tasks) == 2 and tasks[1]["costUsd"])
    gate.kill()

    view.write_text('{"tasks": [{"taskID"')
    gate.start().wait_for_output("which was broken")

    assert gate.tasks() == [before[0], before[1] | {"statusUncertain": True}]
    assert json.loads(view.read_text())["counts"].items() >= {"total": 2, "running": 1}.items()


def status_after(gate, seconds):
    """Of the oldest subagent, once that much more time has passed."""
    gate.pass_time(seconds)
    task = gate.tasks()[0]
    return task["state"], task["statusUncertain"], task["reason"]


def test_subagent_in_a_tool_is_ended_at_its_time_limit(start, provider, plugin_of):
    gate = start(limits={"wall_clock_seconds": 100})
    post_turn(gate, "slow", "root", plugin=plugin_of("ours"))

    assert status_after(gate, 99) == RUNNING
    assert status_after(gate, 2) == ("error", False, "wall_clock_timeout")
    assert "limits.wall_clock_seconds" in post_turn(gate, "slow", "root").text
    assert len(provider.seen) == 1


def test_subagent_that_waits_for_its_model_is_never_taken_for_silent(start, provider):
    gate, go_on = start(limits={"wall_clock_seconds": 1000}), threading.Event()
    provider.script(None, ScriptedResponse([go_on, CHAT.stream("Done.").body]))

    with ThreadPoolExecutor() as pool:
        pool.submit(post_turn, gate, "waiting", "root")
        wait_for(lambda: provider.seen, "the request")
        status = status_after(gate, 1001)
        go_on.set()

    assert (status, status_after(gate, 0)) == (RUNNING, ("completed", False, None))


@pytest.mark.parametrize(("hint", "seconds"), [({}, 40), ({"retry_after": "60"}, 100)])
def test_failed_subagent_is_ended_when_no_retry_comes(start, provider, plugin_of, hint, seconds):
    gate = start()
    provider.script(None, error(429, **hint))
    post_turn(gate, "failing", "root", plugin=plugin_of("ours"))

    assert status_after(gate, seconds - 1) == RUNNING
    state, _, reason = status_after(gate, 2)
    assert (state, "rate limit" in reason) == ("error", True)


def test_retry_in_time_keeps_a_failed_subagent_running(start, provider, plugin_of):
    gate = start()
    provider.script(None, error(429), says("", [READ]))

    for _ in range(2):
        post_turn(gate, "retrying", "root", plugin=plugin_of("ours"))
        assert status_after(gate, 39) == RUNNING
    assert status_after(gate, 39) == RUNNING


@pytest.mark.parametrize(
    ("is_connected", "seconds"), [(True, 900), (False, 20)], ids=["connected", "client gone"]
)
def test_silent_subagent_gives_up_its_slot_and_may_come_back(
    start, plugin_of, is_connected, seconds
):
    """A request that is handed straight to the gate leaves no connection open."""
    gate, plugin = start(limits={"default": 1}), plugin_of("ours") if is_connected else None
    post_turn(gate, "silent", "root", plugin=plugin)

    assert status_after(gate, seconds - 1) == RUNNING
    assert status_after(gate, 2) == UNCERTAIN
    post_turn(gate, "next", "root").raise_for_status()
    gate.configure({})
    post_turn(gate, "silent", "root", plugin=plugin)
    assert status_after(gate, 0) == RUNNING


def test_sleep_counts_neither_as_silence_nor_against_a_limit(start, provider, plugin_of):
    gate = start(limits={"wall_clock_seconds": 100})
    provider.script(None, error(429))
    post_turn(gate, "failing", "root", plugin=plugin_of("ours"))

    gate.clock.now += 2 * DAY

    assert status_after(gate, 0) == status_after(gate, 39) == RUNNING


@pytest.mark.parametrize("is_adopted", [False, True], ids=["orphan", "adopted"])
def test_subagent_of_a_dead_gate_is_given_up_after_a_day(start, plugin_of, is_adopted):
    gate = start()
    post_turn(gate, "lost", "root", plugin=plugin_of("ours"))
    gate.kill().clock.now += DAY - 5
    gate.start()
    if is_adopted:
        post_turn(gate, "another session", plugin=plugin_of("ours", depth=1))

    assert status_after(gate, 4) == UNCERTAIN
    assert status_after(gate, 2) == MISSING


def test_restarted_gate_goes_on_with_the_subagents_of_its_own_opencode(start, provider, plugin_of):
    gate = start()
    task = {"task": "t", "agent": None, "title": "A task", "fallback": "acme/two"}
    gate.control("task-start", session="ours", **task)
    for run in ("ours", "theirs"):
        post_turn(gate, run, "root", plugin=plugin_of(run))
    gate.kill().start()

    gate.control("run-end", run="ours")

    tasks = {task["taskID"]: task for task in gate.tasks()}
    assert tasks["ours"]["reason"] == "opencode has exited"
    assert (tasks["theirs"]["state"], tasks["theirs"]["statusUncertain"]) == ("running", True)
    provider.script("one", error(503))
    assert post_turn(gate, "ours", "root").headers["x-reeve-fallback"] == "2/acme/two"
