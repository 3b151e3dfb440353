"""python -m tests.bench.crew: what tracking subagents costs, in time and in memory."""

import asyncio
import json
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp

from tests.bench.ways import Bench
from tests.bench.workload import request_body
from tests.support.wire import CHAT, session_headers

SUBAGENTS = 10_000


async def post(bench, http, body, session, parent=None):
    headers = session_headers(session, parent)
    start = time.perf_counter()
    async with http.post(
        bench.url + CHAT.path("model"),
        data=body,
        headers=headers,
        proxy=bench.gate.url,
        ssl=bench.tls,
    ) as reply:
        assert b"[DONE]" in await reply.read()
    return (time.perf_counter() - start) * 1000


async def report(bench):
    way = bench.reeve()
    large, small = (request_body(CHAT, size, bench.folder) for size in (60_000, 2_000))
    async with aiohttp.ClientSession() as http:
        pairs = [
            (
                await post(bench, http, large, "root"),
                await post(bench, http, large, "subagent", "root"),
            )
            for _ in range(500)
        ]
        root, subagent = map(median, zip(*pairs, strict=True))
        print(f"A 60 KB request: {root:.2f} ms from a root, {subagent:.2f} ms from a subagent")
        for number in range(1, SUBAGENTS + 1):
            await post(bench, http, small, f"subagent {number}", f"root {number // 10}")
            if number % 2500 == 0:
                megabytes = way.megabytes()
                print(f"After {number} subagents: {megabytes:.1f} MB")
    await asyncio.sleep(1)
    assert (
        json.loads(bench.gate.ledger.with_name("ledger.json").read_bytes())["counts"]["running"]
        == 0
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder, ExitStack() as stack:
        asyncio.run(report(Bench(stack, Path(folder))))
