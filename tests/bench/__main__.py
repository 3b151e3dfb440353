import argparse
import asyncio
import platform
import socket
import ssl
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import aiohttp
import psutil
from mitmproxy.certs import CertStore

from tests.bench import moves
from tests.bench.workload import FIRST_TOKEN, REPLIES, request_body
from tests.support import certificates
from tests.support.mitmdump import MITMDUMP, ROOT, Gate, bare_environment, wait_for
from tests.support.wire import APIS

# Each size with its share of the rounds.
SIZES = {
    "2 KB": (2_000, 1),
    "60 KB": (60_000, 1),
    "600 KB": (600_000, 0.3),
    "6 MB": (6_000_000, 0.1),
}


@dataclass
class Way:
    name: str
    proxy: str | None = None
    process: psutil.Process | None = None

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2]) if self.process else 0


class Bench:
    def __init__(self, stack, folder):
        self.folder = folder
        ca, server = certificates.make(folder)
        CertStore.from_store(folder / "mitmproxy", "mitmproxy", 2048)
        command = [sys.executable, "-m", "tests.bench.provider", server]
        provider = _start(stack, command, cwd=ROOT, stdout=subprocess.PIPE)
        self.url = f"https://localhost:{int(provider.stdout.readline())}"
        trust = ["--set", f"ssl_verify_upstream_trusted_ca={ca}", "--set", "flow_detail=0"]
        self.ways = [Way("no proxy"), self._bare(stack, trust), self._reeve(stack, trust)]
        self.tls = ssl.create_default_context(cafile=ca)
        self.tls.load_verify_locations(folder / "mitmproxy" / "mitmproxy-ca-cert.pem")
        self.requests = 0

    def _bare(self, stack, options):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [*MITMDUMP, "-q", "-s", ROOT / "tests" / "bench" / "bare.py", *options]
        command += [
            "--mode",
            f"regular@127.0.0.1:{port}",
            "--set",
            f"confdir={self.folder / 'mitmproxy'}",
        ]
        process = psutil.Process(_start(stack, command, env=bare_environment(self.folder)).pid)
        wait_for(process.net_connections, "bare mitmdump")
        return Way("bare mitmdump", f"http://127.0.0.1:{port}", process)

    def _reeve(self, stack, options):
        options = [*options, "--set", f"reeve_catalog={self.url}/api.json"]
        self.gate = gate = Gate(self.folder, self.folder / "mitmproxy", *options)
        gate.configure(moves.settings(self.url))
        stack.callback(gate.stop)
        return Way("Reeve", gate.start().url, psutil.Process(gate.process.pid))

    async def measure(self, http, size, reply, rounds):
        """For each way: median ms to the first token and to the end, and CPU ms a request."""
        bodies = {api: request_body(api, size, self.folder) for api in APIS}
        times, cpu = {way.name: [] for way in self.ways}, {}
        for number in range(-2, rounds):  # two rounds to warm up
            if number == 0:
                cpu = {way.name: way.cpu_seconds() for way in self.ways}
            for api in APIS:
                for way in self.ways[number % 3 :] + self.ways[: number % 3]:
                    took = await self._exchange(http, way, api, bodies[api], reply)
                    times[way.name] += [took] if number >= 0 else []
                self.requests += 1
        return [
            (
                *map(median, zip(*times[way.name], strict=True)),
                (way.cpu_seconds() - cpu[way.name]) * 1000 / len(times[way.name]),
            )
            for way in self.ways
        ]

    async def _exchange(self, http, way, api, body, reply):
        headers = {"x-opencode-session-id": "ses_1", "authorization": "Bearer k", "x-reply": reply}
        url, chunks, first = self.url + api.path("model"), [], None
        await asyncio.sleep(0.002)  # so that no way pays for the tail of the one before
        start = time.perf_counter()
        async with http.post(
            url, data=body, headers=headers, proxy=way.proxy, ssl=self.tls
        ) as answer:
            async for chunk in answer.content.iter_any():
                chunks.append(chunk)
                if first is None and FIRST_TOKEN in b"".join(chunks):
                    first = time.perf_counter()
        end = time.perf_counter()
        assert b"".join(chunks) == REPLIES[api, reply].body, (
            f"{way.name} changed a {api.name} reply"
        )
        return (first - start) * 1000, (end - start) * 1000


def _start(stack, command, **options):
    process = stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
    stack.callback(process.terminate)
    return process


def _line(name, direct, bare, reeve):
    shown = "" if direct is None else f"{direct:.1f}"
    gap = reeve - bare
    print(f"| {name} | {shown} | {bare:.1f} | {reeve:.1f} | {gap:+.1f} | {reeve / bare:.2f} |")


async def report(bench, rounds):
    print(f"{platform.system()}, {psutil.cpu_count()} cores, Python {sys.version[:6]}\n")
    print("| | no proxy | bare mitmdump | Reeve | over bare | ratio |")
    print("| --- |" + " ---: |" * 5)

    def memory(when):
        _line(
            f"memory {when}, MB",
            None,
            *(way.process.memory_info().rss / 1e6 for way in bench.ways[1:]),
        )

    async with aiohttp.ClientSession() as http:
        for name, (size, share) in SIZES.items():
            results = await bench.measure(http, size, "short", max(round(rounds * share), 1))
            _line(f"first token, {name} request, ms", *(it[0] for it in results))
            if name == "60 KB":
                _line("CPU for a 60 KB request, ms", None, *(it[2] for it in results[1:]))
                memory("after the 60 KB requests")
        results = await bench.measure(http, 2_000, "burst", max(rounds // 10, 1))
        _line("2,000-event burst, ms", *(it[1] for it in results))
        memory("after the 6 MB requests")
    rows = bench.gate.rows(bench.requests)
    assert [(row["status"], row["chain"], row["detail"]) for row in rows] == [
        ("ok", "c", None)
    ] * bench.requests
    assert rows[-1]["cost_usd"], "the catalog did not load"
    print(f"\nEvery reply was whole, and the ledger has all {len(rows)} of Reeve's requests.")
    async with aiohttp.ClientSession() as http:
        await moves.report(bench, http, rounds)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench")
    parser.add_argument(
        "--rounds", type=int, default=100, help="requests to each API, at 2 and 60 KB"
    )
    rounds = parser.parse_args().rounds
    with TemporaryDirectory() as folder, ExitStack() as stack:
        asyncio.run(report(Bench(stack, Path(folder)), rounds))


if __name__ == "__main__":
    main()
