"""python -m tests.bench: no proxy, bare mitmdump, Reeve and LiteLLM, interleaved in one run."""

import argparse
import asyncio
import platform
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import psutil

from tests.bench import crowd, moves
from tests.bench.ways import Bench, Way
from tests.bench.workload import FIRST_TOKEN, REPLIES, last_token, request_body
from tests.support.wire import APIS

# Each size with its share of the rounds.
SIZES = {
    "2 KB": (2_000, 1),
    "60 KB": (60_000, 1),
    "600 KB": (600_000, 0.3),
    "6 MB": (6_000_000, 0.08),
}


async def measure(bench, ways, http, size, reply, rounds):
    """For each way: median ms to the first token and to the end, and CPU ms a request."""
    times, cpu = {way.name: [] for way in ways}, {way.name: 0 for way in ways}
    bodies = {
        (api, named): request_body(api, size, bench.folder, api.name if named else "model", reply)
        for api in APIS
        for named in (False, True)
    }
    for number in range(-2, rounds):  # two rounds to warm up
        for way in ways[number % len(ways) :] + ways[: number % len(ways)]:
            before = way.cpu_seconds()
            took = [
                await exchange(bench, http, way, api, bodies[api, way.names_apis], reply)
                for api in APIS
            ]
            await settle(way)
            if number >= 0:
                times[way.name] += took
                cpu[way.name] += way.cpu_seconds() - before
    return [
        (*map(median, zip(*times[it.name], strict=True)), cpu[it.name] * 1000 / len(times[it.name]))
        for it in ways
    ]


async def settle(way):
    """So that no way pays for work that another does after its reply."""
    before = None
    while before != (before := way.cpu_seconds()):  # noqa: ASYNC110
        await asyncio.sleep(0.015)


async def exchange(bench, http, way, api, body, reply):
    headers = {
        "x-opencode-session-id": way.name,
        "authorization": "Bearer sk-bench",
        "content-type": "application/json",
    }
    path, chunks, first = api.path(api.name if way.names_apis else "model"), [], None
    await asyncio.sleep(0.002)
    start = time.perf_counter()
    url = await way.url_for(http, path)
    async with http.post(url, data=body, headers=headers, proxy=way.proxy, ssl=bench.tls) as answer:
        async for chunk in answer.content.iter_any():
            chunks.append(chunk)
            if first is None and FIRST_TOKEN in b"".join(chunks):
                first = time.perf_counter()
    end, received = time.perf_counter(), b"".join(chunks)
    is_whole = (
        last_token(reply) in received
        if way.name == "LiteLLM"
        else received == REPLIES[api, reply].body
    )
    assert is_whole, f"{way.name} changed a {api.name} reply: {received[:600]}"
    return (first - start) * 1000, (end - start) * 1000


def line(name, figures):
    print(f"| {name} |", *("|" if it is None else f"{it:.1f} |" for it in figures), flush=True)


async def report(bench, ways, rounds):
    print(f"{platform.system()}, {psutil.cpu_count()} cores, Python {sys.version[:6]}\n")
    print("| |", *(f"{way.name} |" for way in ways), "\n| --- |" + " ---: |" * len(ways))
    async with aiohttp.ClientSession() as http:
        for name, (size, share) in SIZES.items():
            if not (count := round(rounds * share)):
                continue
            results = await measure(bench, ways, http, size, "short", count)
            line(f"first token, {name} request, ms", (it[0] for it in results))
            if name == "60 KB":
                line("CPU for a 60 KB request, ms", (it[2] or None for it in results))
                line("memory by then, MB", (way.megabytes() for way in ways))
        results = await measure(bench, ways, http, 2_000, "burst", max(rounds // 20, 1))
        line("2,000-event burst, ms", (it[1] for it in results))
        line("start, s", (way.start_seconds for way in ways))
    streams = [await crowd.streams(bench, way, min(rounds * 4, 200)) for way in ways]
    for at, name in enumerate(("p99 first token", "p99 event delay")):
        line(f"200 streams: {name}, ms", (it[at] for it in streams))
    rows = bench.gate.rows()
    assert {(row["status"], row["detail"]) for row in rows} == {("ok", None)}
    assert any(row["cost_usd"] for row in rows), "the catalog did not load"
    async with aiohttp.ClientSession() as http:
        await moves.report(bench, http, rounds)
    await crowd.soak(bench, ways[2], rounds**2 * 8)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench")
    parser.add_argument(
        "--rounds", type=int, default=50, help="requests to each API, at 2 and 60 KB"
    )
    parser.add_argument("--without-litellm", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as folder, ExitStack() as stack:
        bench = Bench(stack, Path(folder))
        ways = [Way("no proxy", bench.url), bench.bare(), reeve := bench.reeve()]
        ways.append(Way("Reeve's tiers", reeve.proxy, None, reeve.process))
        ways.append(bench.command_gate())
        ways += [] if options.without_litellm else [bench.litellm()]
        asyncio.run(report(bench, ways, options.rounds))


if __name__ == "__main__":
    main()
