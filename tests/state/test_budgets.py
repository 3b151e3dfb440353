import asyncio
import json
import threading
from datetime import UTC, datetime

import pytest

from opencode_reeve.config.fallback import Limits
from tests.support.in_process import Client, until
from tests.support.provider import HANG, Reply, error, says
from tests.support.wire import ANTHROPIC, CHAT, sse

pytestmark = pytest.mark.anyio


def costing(usd, *first_steps):
    stream = CHAT.stream("Hi")
    usage = {"prompt_tokens": round(usd / 2e-6), "completion_tokens": 0}
    end = [stream.tail[0], sse({"choices": [], "usage": usage}), stream.tail[-1]]
    return Reply([*first_steps, *stream.head, *stream.output, *end])


@pytest.mark.parametrize("key", ["session_usd", "daily_usd"])
@pytest.mark.parametrize("count", [1, 3])
async def test_twenty_at_once_pass_the_limit_by_one_request_at_most(gates, provider, key, count):
    gates.configure(limits={key: 1})
    started = [await gates.start() for _ in range(count)]
    provider.script("one", costing(0.3, 0.02))

    replies = await asyncio.gather(*(gates.post(started[n % count], "s") for n in range(20)))

    assert sorted(it.status for it in replies) == [200] * 4 + [424] * 16
    assert all(
        f"cost $1.20, and limits.{key}".encode() in it.body for it in replies if it.status > 200
    )


async def test_far_from_the_limit_requests_run_side_by_side(gates, provider):
    gates.configure(limits={"session_usd": 20, "daily_usd": 100})
    started, go_on = [await gates.start(), await gates.start()], threading.Event()
    provider.script("one", costing(0.01, go_on))

    replies = asyncio.gather(*(gates.post(started[n % 2], "s") for n in range(10)))
    await until(lambda: len(provider.seen) == 10)
    go_on.set()

    assert {it.status for it in await replies} == {200}


async def test_request_waits_while_the_outcome_is_open(gates, provider):
    gates.configure(limits={"session_usd": 0.05})
    first, second, go_on = await gates.start(), await gates.start(), threading.Event()
    provider.script("one", Reply([go_on, b"{}"], 400), says("Hi"))
    failing = asyncio.create_task(gates.post(first, "s"))
    await until(lambda: provider.seen)
    waiting = asyncio.create_task(gates.post(second, "s"))

    assert (await gates.post(second, "another session")).status == 200
    assert (len(provider.seen), waiting.done()) == (2, False)
    go_on.set()
    assert [(await it).status for it in (failing, waiting)] == [400, 200]


async def test_request_that_cannot_wait_longer_is_told_to_retry(gates, provider, monkeypatch):
    gates.configure(limits={"daily_usd": 0.05})
    gate = await gates.start()
    provider.script("one", Reply([HANG]))
    holding = asyncio.create_task(gates.post(gate))
    await until(lambda: provider.seen)
    monkeypatch.setattr(gate, "client_timeout_seconds", 0.1)

    reply = await gates.post(gate, "s")

    assert (reply.status, b"reserved for requests under way" in reply.body) == (503, True)
    holding.cancel()
    await asyncio.wait([holding])


async def test_gates_that_take_turns_share_a_sessions_spend(gates, provider):
    gates.configure(limits={"session_usd": 1})
    started = [await gates.start(), await gates.start()]
    provider.script("one", costing(0.6))

    assert [(await gates.post(it, "s")).status for it in started * 2] == [200, 200, 424, 424]


async def test_spend_from_before_the_store_counts_once_and_until_midnight(gates, provider):
    noon = datetime.fromtimestamp(gates.clock.now).astimezone().replace(hour=12)
    gates.clock.now = noon.timestamp()
    times = (datetime.fromtimestamp(gates.clock.now - it, UTC) for it in (86_400, 60))
    rows = [{"ts": f"{it:%Y-%m-%dT%H:%M:%S}.000Z", "cost_usd": 0.5} for it in times]
    gates.home.mkdir()
    (gates.home / "gate.jsonl").write_text("".join(json.dumps(it) + "\n" for it in rows))
    gates.configure(limits={"daily_usd": 1})
    started = [await gates.start(), await gates.start()]
    await started[0].budgets.check(Limits(daily_usd=1), None)
    await started[1].budgets.check(Limits(daily_usd=1), None)
    provider.script("one", costing(0.3))

    replies = [await gates.post(it) for it in started * 2]

    assert [it.status for it in replies] == [200, 200, 424, 424]
    assert b"cost $1.10" in replies[-1].body
    gates.clock.now += 86_400
    assert (await gates.post(started[0])).status == 200


async def abort(gates, gate, provider, api=CHAT, **options):
    stream, client = api.stream("x" * 400), Client()
    provider.script("one", Reply([b"".join((*stream.head, *stream.output)), HANG]))
    asking = asyncio.create_task(gates.post(gate, "s", api=api, client=client, **options))
    await until(lambda: client.body.count(b"x") >= 400)
    asking.cancel()
    await asyncio.wait([asking])


async def test_aborted_reply_counts_in_the_row_the_budget_and_the_receipt(gates, provider):
    gates.configure(limits={"session_usd": 0.2})
    gate = await gates.start()

    await abort(gates, gate, provider, text="word " * 80_000)

    assert (await gates.post(gate, "s")).status == 424
    await gates.stop(gate)
    row = gates.rows()[0]
    assert (row["status"], row["estimated"], row["tokens"]["output"]) == ("aborted", True, 100)
    assert row["cost_usd"] == pytest.approx(0.201, abs=0.001)
    assert str(gate.totals_of("")).startswith("0 responses and 1 cancelled, about $0.201")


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

    assert str(gate.totals_of("")) == "no model answered through Reeve."


async def test_unpriced_reply_under_a_budget_is_told_of_once(gates, provider, caplog):
    gates.configure(limits={"daily_usd": 5})
    gate = await gates.start()
    provider.script(None, says("Hi"))

    await gates.post(gate, model="plan", key="sk-ant-oat-secret")
    for model in ("one", "unlisted", "unlisted"):
        await gates.post(gate, model=model)

    warning = "limits.daily_usd cannot count acme/unlisted"
    assert [text.count("cannot count") for text in (caplog.text, *gate.totals_of("").warnings)] == [
        1,
        1,
    ]
    assert warning in caplog.text
    assert warning in gate.totals_of("").warnings[0]


async def test_problems_name_a_spent_budget_and_an_unpriced_model(gates, provider):
    provider.script("one", costing(0.6))
    await gates.post(await gates.start())
    budgets = (await gates.start()).budgets

    spent, unpriced = await budgets.problems(Limits(daily_usd=0.5, session_usd=1), ["box/m"])

    assert spent.startswith("Today's requests have cost $0.6000, and limits.daily_usd is 0.5.")
    assert unpriced.startswith("limits.session_usd and limits.daily_usd cannot count box/m")
    assert await budgets.problems(Limits(daily_usd=1), []) == []
    assert await budgets.problems(Limits(), ["box/m"]) == []
