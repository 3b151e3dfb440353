"""Subagents, where several gates share a home or one takes it over."""

import asyncio
from pathlib import Path

import pytest

from tests.support.in_process import until
from tests.support.provider import HANG, ScriptedResponse, says
from tests.support.wire import (
    CHAT,
)

pytestmark = pytest.mark.anyio
FIXTURES = Path(__file__).parents[1] / "fixtures"
READ = ("read", {"path": "a"})
LATER_TURN = [{"role": "assistant", "content": "Good."}, {"role": "user", "content": "Go on."}]


@pytest.fixture(autouse=True)
def _subagents_go_on(provider):
    provider.script(None, says("", [READ]))


def report(subagent):
    order = {"description": "d", "prompt": f"Task of {subagent}", "subagent_type": "general"}
    wrapped = (
        f'<task id="{subagent}" state="completed">\n<task_result>\nDone.\n</task_result>\n</task>'
    )
    call, result = CHAT.tool_use("task", order, wrapped)
    call["tool_calls"][0]["id"] = result["tool_call_id"] = "call_1"
    return [call, result]


async def queued(gates, gate, session):
    asking = asyncio.create_task(gates.post(gate, session, "root"))
    async with asyncio.timeout(30):
        while not gates.tasks().get(session, {}).get("queued"):
            await gates.sync()
    return asking


async def test_slots_are_shared_and_given_in_order(gates, provider):
    gates.configure(limits={"default": 1})
    one, other = await gates.start(), await gates.start()
    await gates.post(one, "first", "root")
    second, third = await queued(gates, other, "second"), await queued(gates, one, "third")
    provider.script(None, says("Done."), says("", [READ]))

    await gates.post(one, "first", "root")
    await second
    await gates.sync()
    assert not third.done()

    await gates.stop(other)
    assert (await third).status == 200


async def test_sleep_frees_no_slot_and_ends_no_subagent(gates):
    gates.configure(limits={"default": 1, "wall_clock_seconds": 1800})
    one, other = await gates.start(), await gates.start()
    await gates.post(one, "first", "root")
    waiting = await queued(gates, other, "second")

    gates.clock.now += 8 * 3600
    await gates.sync()

    first = gates.tasks()["first"]
    assert (first["state"], first["statusUncertain"], waiting.done()) == ("running", False, False)
    await gates.pass_time(901)
    assert (await waiting).status == 200


async def test_gate_leaves_the_subagents_of_a_live_gate_alone(gates):
    owner = await gates.start()
    await gates.post(owner, "subagent", "root")
    await gates.sync()
    before = gates.tasks()

    newcomer = await gates.start()
    await gates.post(newcomer, "root", history=report("subagent"))
    await gates.stop(newcomer)
    await gates.sync()

    assert gates.tasks() == before


async def test_subagent_that_moves_to_another_gate_is_that_gates(gates):
    gates.configure(limits={"default": 1})
    old, new = await gates.start(), await gates.start()
    await gates.post(old, "subagent", "root")
    await gates.sync()

    assert (await gates.post(new, "subagent", "root")).status == 200
    await gates.sync()
    await gates.stop(old)

    task = gates.tasks()["subagent"]
    assert (task["state"], task["costUsd"]) == ("running", 0.0008)


async def test_closing_gate_gives_its_subagents_the_true_cause(gates, provider):
    gate, other = await gates.start(), await gates.start()
    await gates.post(other, "elsewhere", "root")
    await gates.post(gate, "in a tool", "root")
    await gates.sync()
    provider.script(None, ScriptedResponse([HANG]))
    asking = asyncio.create_task(gates.post(gate, "asking", "root"))
    await until(lambda: len(provider.seen) == 3)

    await gates.stop(gate)
    asking.cancel()
    await asyncio.wait([asking])

    assert {name: task["reason"] for name, task in gates.tasks().items()} == {
        "elsewhere": None,
        "in a tool": "Reeve's gate was stopped",
        "asking": "Reeve's gate was stopped",
    }


async def test_view_has_the_subagents_of_all_gates(gates):
    started = [await gates.start() for _ in range(3)]

    await asyncio.gather(*(gates.post(started[n % 3], f"subagent {n}", "root") for n in range(30)))
    await asyncio.gather(*map(gates.stop, started))

    assert [task["costUsd"] for task in gates.tasks().values()] == [0.0004] * 30


async def test_session_sees_the_notes_that_another_gate_wrote_meanwhile(gates, provider):
    one, other = await gates.start(), await gates.start()
    await gates.post(one, "root")
    await gates.post(other, "subagent", "root")
    await gates.post(other, "root", history=report("subagent"))
    (shown,) = provider.seen[-1].history.results
    await other.sync()

    await gates.post(one, "root", history=[*report("subagent"), *LATER_TURN])

    assert "<receipt" in shown
    assert provider.seen[-1].history.results == [shown]


async def test_file_of_the_first_release_is_taken_over(gates, provider):
    """In it `root` has spent $0.0012, has the report of `done`, and waits for `running`."""
    gates.home.mkdir()
    (gates.home / "state.db").write_bytes((FIXTURES / "state-version-1.db").read_bytes())
    gates.configure(limits={"session_usd": 0.0015})
    gate = await gates.start()
    states = {
        name: (task["state"], task["statusUncertain"]) for name, task in gates.tasks().items()
    }
    history = [*report("done"), *LATER_TURN]

    responses = [await gates.post(gate, "root", history=history) for _ in range(2)]

    assert states == {"done": ("completed", False), "running": ("running", True)}
    assert provider.seen[0].history.results[0].endswith("Cost: $0.0004, 120 tokens\n</receipt>")
    assert [response.status for response in responses] == [200, 424]
    await gates.sync()
    assert gates.tasks()["running"]["state"] == "reconciled"
    assert (await gates.control(gate, "health"))["faults"] == []


async def test_queued_subagent_is_told_to_ask_again_in_the_clients_time(gates):
    gates.configure(limits={"default": 1})
    gate = await gates.start()
    await gates.post(gate, "first", "root")
    gate.client_timeout_seconds = 0.1

    assert b"glob" in (await gates.post(gate, "second", "root")).body
