"""Many streams at once, and many requests in a row."""

import asyncio
import re
import time

import aiohttp

from tests.bench.workload import PACED_EVENTS, request_body
from tests.support.wire import CHAT

_STAMP = re.compile(rb"at(\d+\.\d+)s")


def _p99(values):
    return sorted(values)[int(len(values) * 0.99)] * 1000


async def _post(bench, http, way, body, session):
    headers = {
        "x-opencode-session-id": session,
        "authorization": "Bearer sk-bench",
        "content-type": "application/json",
    }
    url = await way.url_for(http, CHAT.config_path)
    return await http.post(url, data=body, headers=headers, proxy=way.proxy, ssl=bench.tls)


async def streams(bench, way, count):
    """p99 of the first token and of each event's delay, in ms, on the second of two waves."""
    body = request_body(CHAT, 2_000, bench.folder, "chat" if way.names_apis else "model", "paced")

    async def one(http, number):
        start, first, delays = time.monotonic(), None, []
        async with await _post(bench, http, way, body, f"ses_{number}") as reply:
            async for text in reply.content:
                if found := _STAMP.search(text):
                    first = first or time.monotonic() - start
                    delays.append(time.monotonic() - float(found[1]))
        assert len(delays) == PACED_EVENTS, f"{way.name} broke a stream"
        return first, delays

    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=120)
    ) as http:
        for _ in range(2):
            wave = await asyncio.gather(*(one(http, number) for number in range(count)))
    return _p99([first for first, _ in wave]), _p99([it for _, delays in wave for it in delays])


async def soak(bench, way, requests):
    body, numbers = request_body(CHAT, 2_000, bench.folder), iter(())
    key = {"authorization": f"Bearer {(bench.folder / '.reeve' / 'token').read_text()}"}

    async def work(http):
        for number in numbers:
            async with await _post(bench, http, way, body, f"soak_{number % 2000}") as reply:
                assert b"[DONE]" in await reply.read()

    print(
        "\n| requests, over 2,000 sessions | memory, MB | open files | tasks |\n| ---: |"
        + " ---: |" * 3
    )
    for quarter in range(4):
        numbers = iter(range(requests // 4 * quarter, requests // 4 * (quarter + 1)))
        async with aiohttp.ClientSession() as http:
            await asyncio.gather(*(work(http) for _ in range(4)))
        await asyncio.sleep(0.5)
        async with (
            aiohttp.ClientSession() as http,
            http.post(f"{way.proxy}/reeve/health", headers=key) as reply,
        ):
            tasks = (await reply.json())["tasks"]
        done, files = requests // 4 * (quarter + 1), way.process.num_fds()
        print(f"| {done:,} | {way.megabytes():.0f} | {files} | {tasks} |")
