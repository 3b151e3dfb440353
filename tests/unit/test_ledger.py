import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from opencode_reeve.ledger import writer
from opencode_reeve.ledger.row import Row
from opencode_reeve.ledger.writer import Ledger
from tests.support.mitmdump import wait_for


def record(ledger, *models):
    unset = dict.fromkeys(
        ("session", "parent", "agent", "asked", "code", "detail", "first_output_ms")
    )
    for model in models:
        ledger.record(
            Row(
                req="r",
                n=1,
                kind="turn",
                provider="p",
                model=model,
                dialect="chat",
                status="ok",
                latency_ms=1,
                **unset,
            )
        )


def write(home, *models):
    record(ledger := Ledger(home), *models)
    ledger.close()
    return ledger.path


def test_torn_row_costs_no_other(home):
    (home / "gate.jsonl").write_bytes(b'{"v": 1, "ts": "20')

    torn, row = write(home, "a\n\ud83d").read_bytes().splitlines()

    assert (torn, json.loads(row)["model"]) == (b'{"v": 1, "ts": "20', "a\n\ud83d")


def test_waiting_row_is_written_without_another_after_it(home, caplog):
    ledger = Ledger(home)
    ledger.path.mkdir()
    record(ledger, "a")
    wait_for(lambda: "cannot write" in caplog.text, "the error")

    ledger.path.rmdir()

    wait_for(lambda: "0 rows were lost" in caplog.text, "the write")
    assert json.loads(ledger.path.read_bytes())["model"] == "a"
    ledger.close()


def test_lost_rows_are_told_of_and_no_longer_count_as_unwritten(home, caplog, monkeypatch):
    monkeypatch.setattr(writer, "MAX_WAITING_ROWS", 2)
    ledger = Ledger(home)
    ledger.path.mkdir()
    record(ledger, *"abcde")
    wait_for(lambda: ledger.unwritten == 2 and ledger.problem, "the loss")

    ledger.path.rmdir()
    ledger.close()

    assert (ledger.unwritten, "3 rows were lost" in caplog.text) == (0, True)


def test_two_gates_on_one_home_keep_their_rows_whole(home):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: write(home, *[name] * 500), "ab"))

    models = [json.loads(line)["model"] for line in (home / "gate.jsonl").read_bytes().split()]
    assert sorted(models) == ["a"] * 500 + ["b"] * 500


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits")
def test_only_the_owner_can_read(home):
    file = write(home / "new", "a")

    assert [stat.S_IMODE(it.stat().st_mode) for it in (file.parent, file)] == [0o700, 0o600]
