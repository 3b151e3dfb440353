"""Gates in processes of their own on one home, of which one is killed."""

import os
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support import catalog
from tests.support.client import KEYS, post_turn
from tests.support.mitmdump import wait_for
from tests.support.provider import HANG, ScriptedResponse, says


@pytest.fixture
def start(new_gate, home):
    def start(name, **settings):
        gate = new_gate(
            "--set", f"reeve_catalog={catalog.write(home)}", env=KEYS, log=f"{name}.log"
        )
        gate.configure(settings)
        return gate.start()

    return start


def test_killed_gate_frees_its_slot_and_its_reservation(start, provider):
    limits = {"default": 1, "daily_usd": 0.05}
    killed, other = start("killed", limits=limits), start("other", limits=limits)
    provider.script(None, ScriptedResponse([HANG]), says("", [("read", {"path": "a"})]))

    with ThreadPoolExecutor() as pool:
        holding = pool.submit(post_turn, killed, "first", "root")
        wait_for(lambda: provider.seen, "the first request")
        waiting = [
            pool.submit(post_turn, other, *sessions)
            for sessions in (("second", "root"), ("another",))
        ]
        other.tasks(lambda tasks: tasks[-1]["queued"])
        assert len(provider.seen) == 1
        killed.process.kill()

        assert [future.result().status_code for future in waiting] == [200, 200]
        assert isinstance(holding.exception(), httpx.HTTPError)

    first, second = other.tasks(lambda tasks: tasks[1]["costUsd"])
    assert (first["state"], first["statusUncertain"], second["queued"]) == ("running", True, False)
    assert len(list((other.ledger.parent / "gates").iterdir())) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM")
def test_stopped_gate_does_not_blame_opencode(start, provider):
    gate = start("only")
    provider.script(None, ScriptedResponse([HANG]))

    with ThreadPoolExecutor() as pool:
        pool.submit(post_turn, gate, "subagent", "root")
        wait_for(lambda: provider.seen, "the request")
        gate.stop()

    assert [task["reason"] for task in gate.tasks()] == ["Reeve's gate was stopped"]
    assert "Traceback" not in gate.output
