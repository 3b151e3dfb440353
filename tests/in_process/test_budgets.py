"""`session_usd` and `daily_usd`, across requests, gates and days."""

import asyncio
import json
import threading
from datetime import UTC, datetime

import pytest

from tests.support.in_process import Client, until
from tests.support.provider import HANG, ScriptedResponse, error, says
from tests.support.wire import (
    ANTHROPIC,
    CHAT,
    sse,
)

pytestmark = pytest.mark.anyio


def costing(usd, *first_steps):
    stream = CHAT.stream("Hi")
    usage = {"prompt_tokens": round(usd / 2e-6), "completion_tokens": 0}
    end = [stream.tail[0], sse({"choices": [], "usage": usage}), stream.tail[-1]]
    return ScriptedResponse([*first_steps, *stream.head, *stream.output, *end])


async def summary_of_run(gates, gate):
    """Of the requests that came with no plugin."""
    return await gates.control(gate, "run-end", run="")


@pytest.mark.parametrize("key", ["session_usd", "daily_usd"])
@pytest.mark.parametrize("count", [1, 3])
async def test_twenty_at_once_pass_the_limit_by_one_request_at_most(gates, provider, key, count):
    gates.configure(limits={key: 1})
    started = [await gates.start() for _ in range(count)]
    provider.script("one", costing(0.3, 0.02))

    responses = await asyncio.gather(*(gates.post(started[n % count], "s") for n in range(20)))

    assert sorted(response.status for response in responses) == [200] * 4 + [424] * 16
    assert all(
        f"cost $1.20, and limits.{key}".encode() in response.body
        for response in responses
        if response.status > 200
    )


async def test_limit_holds_for_a_lone_gate_that_began_far_from_it(gates, provider):
    gates.configure(limits={"session_usd": 10})
    gate = await gates.start()
    provider.script("one", costing(0.3, 0.02))
    await gates.post(gate, "s")

    responses = await asyncio.gather(*(gates.post(gate, "s") for _ in range(60)))

    assert sum(response.status == 200 for response in responses) == 33  # $10.20 with the first


async def test_lone_gate_counts_what_another_spent_before_it_left(gates, provider):
    gates.configure(limits={"session_usd": 10})
    provider.script("one", costing(0.01), costing(11))
    gate = await gates.start()
    await gates.post(gate, "s")
    other = await gates.start()
    await gates.post(other, "s")
    await gates.stop(other)
    await gates.sync()

    assert (await gates.post(gate, "s")).status == 424


async def test_far_from_the_limit_requests_run_side_by_side(gates, provider):
    gates.configure(limits={"session_usd": 20, "daily_usd": 100})
    started, go_on = [await gates.start(), await gates.start()], threading.Event()
    provider.script("one", costing(0.01, go_on))

    responses = asyncio.gather(*(gates.post(started[n % 2], "s") for n in range(10)))
    await until(lambda: len(provider.seen) == 10)
    go_on.set()

    assert {response.status for response in await responses} == {200}


async def test_request_waits_while_the_outcome_is_open(gates, provider):
    gates.configure(limits={"session_usd": 0.05})
    first, second, go_on = await gates.start(), await gates.start(), threading.Event()
    provider.script("one", ScriptedResponse([go_on, b"{}"], 400), says("Hi"))
    failing = asyncio.create_task(gates.post(first, "s"))
    await until(lambda: provider.seen)
    waiting = asyncio.create_task(gates.post(second, "s"))

    assert (await gates.post(second, "another session")).status == 200
    assert (len(provider.seen), waiting.done()) == (2, False)
    go_on.set()
    assert [(await task).status for task in (failing, waiting)] == [400, 200]


async def test_request_that_cannot_wait_longer_is_told_to_retry(gates, provider):
    gates.configure(limits={"daily_usd": 0.05})
    gate = await gates.start()
    provider.script("one", ScriptedResponse([HANG]))
    holding = asyncio.create_task(gates.post(gate))
    await until(lambda: provider.seen)
    gate.client_timeout_seconds = 0.1

    response = await gates.post(gate, "s")

    assert (response.status, b"reserved for requests under way" in response.body) == (503, True)
    holding.cancel()
    await asyncio.wait([holding])


async def test_gates_that_take_turns_share_a_sessions_spend(gates, provider):
    gates.configure(limits={"session_usd": 1})
    started = [await gates.start(), await gates.start()]
    provider.script("one", costing(0.6))

    assert [(await gates.post(gate, "s")).status for gate in started * 2] == [200, 200, 424, 424]


async def test_spend_from_before_the_store_counts_once_and_until_midnight(gates, provider):
    noon = datetime.fromtimestamp(gates.clock.now).astimezone().replace(hour=12)
    gates.clock.now = noon.timestamp()
    times = (datetime.fromtimestamp(gates.clock.now - ago, UTC) for ago in (86_400, 60))
    rows = [{"ts": f"{moment:%Y-%m-%dT%H:%M:%S}.000Z", "cost_usd": 0.5} for moment in times]
    gates.home.mkdir()
    (gates.home / "gate.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    gates.configure(limits={"daily_usd": 1})
    started = [await gates.start(), await gates.start()]
    for gate in started:  # each reads the ledger now, before rows with the real time join it
        assert (await gates.control(gate, "health"))["faults"] == []
    provider.script("one", costing(0.3))

    responses = [await gates.post(gate) for gate in started * 2]

    assert [response.status for response in responses] == [200, 200, 424, 424]
    assert b"cost $1.10" in responses[-1].body
    gates.clock.now += 86_400
    assert (await gates.post(started[0])).status == 200


async def abort(gates, gate, provider, api=CHAT, **options):
    stream, client = api.stream("x" * 400), Client()
    provider.script("one", ScriptedResponse([b"".join((*stream.head, *stream.output)), HANG]))
    asking = asyncio.create_task(gates.post(gate, "s", api=api, client=client, **options))
    await until(lambda: client.body.count(b"x") >= 400)
    asking.cancel()
    await asyncio.wait([asking])


async def test_aborted_response_counts_in_the_row_the_budget_and_the_receipt(gates, provider):
    gates.configure(limits={"session_usd": 0.2})
    gate = await gates.start()

    await abort(gates, gate, provider, text="word " * 80_000)

    assert (await gates.post(gate, "s")).status == 424
    totals = (await summary_of_run(gates, gate))["totals"]
    row = gates.rows()[0]
    assert (row["status"], row["estimated"], row["tokens"]["output"]) == ("aborted", True, 100)
    assert row["cost_usd"] == pytest.approx(0.201, abs=0.001)
    assert totals.startswith("0 responses and 1 cancelled, about $0.201")


async def test_estimate_keeps_what_was_reported_and_follows_the_cache(gates, provider):
    gate = await gates.start()
    await abort(gates, gate, provider, ANTHROPIC)
    provider.script("one", says("Hi"))
    await gates.post(gate, "s", text="a")
    await abort(gates, gate, provider, text="a" * 41)
    await gates.stop(gate)

    reported, whole, next_turn = (row["tokens"] for row in gates.rows())
    assert (reported["input"], reported["cache_read"], reported["output"]) == (40, 60, 100)
    assert (next_turn["input"], next_turn["cache_read"]) == (
        10,
        whole["input"] + whole["cache_read"],
    )
    assert ["estimated" in row for row in gates.rows()] == [True, False, True]


async def test_refused_request_costs_nothing(gates, provider):
    gate = await gates.start()
    provider.script("one", error(429))

    await gates.post(gate, "s")

    assert (await summary_of_run(gates, gate))["totals"] == "no model answered through Reeve."


async def test_unpriced_response_under_a_budget_is_told_of_once(gates, provider, caplog):
    gates.configure(limits={"daily_usd": 5})
    gate = await gates.start()
    provider.script(None, says("Hi"))

    await gates.post(gate, model="plan", key="sk-ant-oat-secret")
    for model in ("one", "unlisted", "unlisted"):
        await gates.post(gate, model=model)

    (notice,) = (await summary_of_run(gates, gate))["notices"]
    for text in (caplog.text, notice):
        assert text.count("cannot count") == 1
        assert "limits.daily_usd cannot count acme/unlisted" in text


async def test_problems_name_a_spent_budget_and_an_unpriced_model(gates, provider):
    provider.script("one", costing(0.6))
    await gates.post(await gates.start())

    async def problems(limits, *models):
        gates.configure(limits=limits)
        return (await gates.control(await gates.start(), "health", models=models))["faults"]

    spent, unpriced = await problems({"daily_usd": 0.5, "session_usd": 1}, "box/m")

    assert spent.startswith("Today's requests have cost $0.6000, and limits.daily_usd is 0.5.")
    assert unpriced.startswith("limits.session_usd and limits.daily_usd cannot count box/m")
    assert await problems({"daily_usd": 1}) == []
    assert await problems({}, "box/m") == []


async def test_daily_budget_starts_again_at_midnight_and_a_sessions_does_not(gates, provider):
    evening = datetime.fromtimestamp(gates.clock.now).astimezone()
    gates.clock.now = evening.replace(
        hour=23, minute=59, second=58, microsecond=0, tzinfo=None
    ).timestamp()
    gates.configure(limits={"daily_usd": 1, "session_usd": 1})
    gate = await gates.start()
    provider.script("one", costing(1.2))
    await gates.post(gate, "spender")

    gates.clock.now += 1
    before = await gates.post(gate, "other")
    gates.clock.now += 2
    after = [await gates.post(gate, session) for session in ("spender", "other", "third")]

    assert [response.status for response in (before, *after)] == [424, 424, 200, 424]
    assert b"limits.session_usd" in after[0].body
    assert all(
        b"cost $1.20, and limits.daily_usd" in refused.body for refused in (before, after[2])
    )


async def test_sessions_spend_is_forgotten_after_ninety_days_without_use(gates, provider):
    gates.configure(limits={"session_usd": 1})
    gate = await gates.start()
    provider.script("one", costing(1.2))
    await gates.post(gate, "s")

    async def status_after(days):
        gates.clock.now += days * 86_400
        await gates.sync()
        return (await gates.post(gate, "s")).status

    assert [await status_after(days) for days in (89, 3)] == [424, 200]
