"""python -m tests.bench.tasks: ten tasks through `reeve mcp`, and as ten `opencode run`."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.bench.start import new_user
from tests.opencode.test_mcp import MODEL, connected
from tests.support import certificates
from tests.support.opencode import Opencode
from tests.support.provider import Provider, says

TASKS = 10


@contextmanager
def measured(figures):
    """Adds the seconds taken, and the peak MB of all that this process has started."""
    peak, done, start = [0], threading.Event(), time.perf_counter()

    def watch():
        while not done.wait(0.2):
            with suppress(psutil.Error):
                started = psutil.Process().children(recursive=True)
                peak.append(sum(it.memory_info().rss for it in started))

    threading.Thread(target=watch).start()
    try:
        yield
    finally:
        done.set()
    figures += [time.perf_counter() - start, max(peak) / 1e6]


async def through_mcp(env, project, figures):
    async with connected(env, project, "-m", MODEL) as assistant:
        waits = []
        for _ in ("with opencode's start", "warm"):
            with measured(figures):
                ids = []
                for _ in range(TASKS):
                    start = time.perf_counter()
                    ids.append(await assistant.start("Say hello."))
                    waits.append(time.perf_counter() - start)
                assert [(await assistant.result(it))["answer"] for it in ids] == [
                    "All done."
                ] * TASKS
    return max(waits) * 1000


def report(user):
    user.ask_plainly()  # makes its database
    figures = []
    with measured(figures), ThreadPoolExecutor(TASKS) as pool:
        list(pool.map(lambda _: user.ask_plainly(status=None), range(TASKS)))
    longest = asyncio.run(through_mcp(user.env, user.project, figures))
    runs, runs_mb, cold, _, warm, mcp_mb = figures
    print(f"| {user.opencode.version} | {longest:.0f} | {runs:.1f} | {cold:.1f} |", end="")
    print(f" {warm:.1f} | {runs_mb:.0f} | {mcp_mb:.0f} |")


def main():
    print(
        "| opencode | task id, longest, ms | `opencode run`, s | `reeve mcp`, first use, s ", end=""
    )
    print("| later, s | `opencode run`, MB | `reeve mcp`, MB |\n| --- |" + " ---: |" * 6)
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        ca, server = certificates.make(folder)
        provider = Provider(server)
        provider.script(None, says("All done."))
        for version in ("v1", "v2"):
            report(new_user(Opencode.find(version), folder / version, provider, ca))


if __name__ == "__main__":
    main()
