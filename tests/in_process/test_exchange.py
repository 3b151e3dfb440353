"""A request's one deadline, and the gate's own work around requests."""

import asyncio

import pytest

from tests.support.in_process import until
from tests.support.provider import HANG, ScriptedResponse, says
from tests.support.wire import (
    CHAT,
)

pytestmark = pytest.mark.anyio
LONG = "".join(f"src/m{n // 10}.py:{n + 1}:needle = {'x' * 200}\n" for n in range(100))


@pytest.mark.parametrize("chain", [[], ["acme/two"]], ids=["alone", "chained"])
async def test_one_deadline_covers_ravens_model_and_every_attempt(gates, provider, chain):
    """Raven alone would wait 200 s, and the attempts 280 s more."""
    gates.files.configure({"model": "acme/cheap", "timeout": 200}, gates.files.raven_file)
    gates.configure(**{"chains": {"c": chain}, "chain_for_model": {"acme/*": "c"}} if chain else {})
    gate = await gates.start()
    provider.script(None, ScriptedResponse([HANG]))

    gate.client_timeout_seconds = 1
    history = CHAT.tool_use("bash", {"command": "rg -n needle"}, LONG)
    async with asyncio.timeout(30):
        response = await gates.post(gate, "s", history=history)

    assert (response.status, b"before the client would give up" in response.body) == (502, True)
    assert provider.models_requested[0] == "cheap"
    assert "two" not in provider.models_requested


async def test_background_work_goes_on_after_a_fault(gates, monkeypatch, log):
    gate, calls = await gates.start(poll_seconds=0.01), []

    def fail(*arguments):
        calls.append(len(arguments))
        raise ValueError("injected")

    with monkeypatch.context() as patch:
        patch.setattr(gate.subagents, "sweep", fail)
        patch.setattr(gate.free_pool, "refresh", fail)
        await until(lambda: calls.count(0) > 1 and calls.count(2) > 1)

    assert log.getvalue().count("and keeps trying") == 2
    log.truncate(0)  # these tracebacks are expected


async def test_lone_gate_does_not_wait_for_the_store_on_a_later_turn(gates, provider, monkeypatch):
    gates.configure(limits={"session_usd": 20, "daily_usd": 100})
    gate = await gates.start()
    provider.script(None, says("Hi"))
    await gates.post(gate, "s")
    askers, submit = [], gate.store._worker.submit

    def watched(step, *arguments):
        askers.extend([asyncio.current_task()] if arguments else [])  # a write has none
        return submit(step, *arguments)

    monkeypatch.setattr(gate.store._worker, "submit", watched)

    assert (await gates.post(gate, "s")).status == 200
    assert asyncio.current_task() not in askers
