"""python -m tests.bench.start: how much later `reeve run` reaches its first model request."""

import json
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from tests.bench.workload import catalog
from tests.support import certificates
from tests.support.mitmdump import wait_for
from tests.support.opencode import Opencode
from tests.support.provider import HANG, Provider, ScriptedResponse, says
from tests.support.user import User, gate_of

ROUNDS = 11


def to_first_request(ask, provider, **env):
    provider.seen.clear()
    start = time.perf_counter()
    assert "All done." in ask(**env)
    return next(seen.at for seen in provider.seen if seen.api) - start


def to_come_back(user, provider):
    """From `kill -9` until a new gate is up."""
    provider.script(None, ScriptedResponse([HANG]), says("All done."))
    provider.seen.clear()
    with user.start("run", *user.asking("Go.")) as run:
        run.stdin.close()
        wait_for(lambda: any(seen.api for seen in provider.seen), "a request")
        gate, starts = gate_of(run), user.log.count("the gate is up")
        start = time.perf_counter()
        gate.kill()
        wait_for(lambda: user.log.count("the gate is up") > starts, "a new gate")
        seconds = time.perf_counter() - start
        assert "All done." in run.stdout.read()
    return seconds


def new_user(opencode, folder, provider, ca):
    (folder / "project").mkdir(parents=True)
    subprocess.run(["git", "init", "-q"], cwd=folder / "project", check=True)
    user = User(opencode, folder, folder / "project", provider, ca)
    Path(user.env["REEVE_CATALOG"]).write_text(json.dumps(catalog()))
    return user


def report(opencode, folder, provider, ca):
    provider.script(None, says("All done."))
    # A first start is offline, with npm's own settings: its registry refuses the connection.
    offline = {"npm_config_offline": None, "npm_config_registry": "http://127.0.0.1:9"}
    offline["NO_PROXY"] = "127.0.0.1"
    first, later = ([], []), ([], [])
    for number in range(ROUNDS):
        for at in (number % 2, 1 - number % 2):
            user = new_user(opencode, folder / f"{number}-{at}", provider, ca)
            ask = (user.ask_plainly, user.ask)[at]
            first[at].append(to_first_request(ask, provider, **offline))
            later[at].append(to_first_request(ask, provider))
    back = [to_come_back(user, provider) for _ in range(3)]
    figures = [median(it) for it in (*later, *first, back)]
    print(f"| {opencode.version} |", *(f"{it:.2f} |" for it in figures), flush=True)


def main():
    print(
        "| opencode | plain, s | `reeve run`, s | first start: plain, s | `reeve run`, s |", end=""
    )
    print(" a killed gate is back, s |\n| --- |" + " ---: |" * 5)
    with TemporaryDirectory() as name:
        folder = Path(name).resolve()
        ca, server = certificates.make(folder)
        provider = Provider(server)
        for version in ("v1", "v2"):
            report(Opencode.find(version), folder / version, provider, ca)


if __name__ == "__main__":
    main()
