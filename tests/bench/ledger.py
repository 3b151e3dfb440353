"""python -m tests.bench.ledger: the commands and the panel, with a million rows from 90 days."""

import asyncio
import os
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp

from tests.bench.crew import post
from tests.bench.ways import Bench
from tests.bench.workload import request_body
from tests.support import ledgers
from tests.support.mitmdump import REEVE, bare_environment
from tests.support.wire import CHAT


def command(folder, *words):
    start = time.perf_counter()
    process = subprocess.Popen(
        [*REEVE, *words], env=bare_environment(folder), stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    seconds, megabytes = time.perf_counter() - start, usage.ru_maxrss / 1000
    print(f"| `reeve {' '.join(words)}` | {seconds:.2f} s, {megabytes:.0f} MB |")


def restart(gate):
    gate.stop()
    start = time.perf_counter()
    gate.start()
    return time.perf_counter() - start


async def panel(bench):
    body = request_body(CHAT, 2_000, bench.folder)
    key = {"authorization": f"Bearer {(bench.folder / '.reeve' / 'token').read_text()}"}

    async def view(http, days):
        start = time.perf_counter()
        async with http.get(f"{bench.gate.url}/reeve/feed?days={days}", headers=key) as reply:
            while not (await reply.content.readline()).startswith(b'{"sums"'):
                pass
        return time.perf_counter() - start

    async with aiohttp.ClientSession(read_bufsize=1 << 20) as http:
        print(f"| the panel's first view | {await view(http, 1):.2f} s |")
        quiet = [await post(bench, http, body, "s") for _ in range(100)]
        viewing, busy = asyncio.create_task(view(http, 30)), []
        while not viewing.done():
            busy.append(await post(bench, http, body, "s"))
        print("| a request: alone; while the panel sums 30 days, and the longest then |", end="")
        print(f" {median(quiet):.0f} ms; {median(busy):.0f} ms, {max(busy):.0f} ms |")


if __name__ == "__main__":
    with TemporaryDirectory() as name, ExitStack() as stack:
        bench = Bench(stack, Path(name))
        bench.reeve()
        empty = median(restart(bench.gate) for _ in range(5))
        ledgers.write(bench.gate.ledger, ledgers.busy(1_000_000, 90))
        full = median(restart(bench.gate) for _ in range(5))
        print(f"| the gate's start: no rows; a million | {empty:.2f} s; {full:.2f} s |")
        for words in (
            "--help",
            "stats",
            "stats --all",
            "stats --all --by session",
            f"show {999:016x}",
        ):
            command(bench.folder, *words.split())
        asyncio.run(panel(bench))
