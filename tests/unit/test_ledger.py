"""Writing the ledger, and the types that read it."""

import json
import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from opencode_reeve.ledger import reading, summary, writer
from opencode_reeve.ledger.row import Row, Saved, Tokens
from opencode_reeve.ledger.savings import SavingRow, Savings
from opencode_reeve.ledger.writer import Ledger
from tests.support import ledgers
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

    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]


@pytest.mark.parametrize(
    ("view", "written"),
    [(SavingRow, Row), (summary._Row, Row), (reading._Dated, Row), (summary._Tokens, Tokens)],
)
def test_reports_read_only_fields_that_are_written(view, written):
    assert set(view.__struct_encode_fields__) <= set(written.__struct_encode_fields__)


@pytest.mark.parametrize("first", [0, 1, 57, 199, 200])
def test_reading_from_a_time_misses_no_row_and_skips_most_earlier_ones(home, monkeypatch, first):
    monkeypatch.setattr(reading, "_CHUNK_BYTES", 5000)
    rows = [ledgers.row(ts=f"{number:04}") for number in range(200)]
    ledgers.write(home / "gate.jsonl", rows)

    found = list(reading.Reader(home / "gate.jsonl", dict, f"{first:04}").rows())

    assert found == rows[-len(found) :]
    assert 0 <= len(found) - len(rows[first:]) < 30


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ([SavingRow(cost_usd=1)], "Raven has not saved or cost anything yet."),
        (
            [SavingRow(saved=Saved(0, -264, -0.0009))],
            "Raven cost $0.0009 more than it saved. "
            "Requests used about 264 more tokens in total, for its instructions.",
        ),
        (
            [SavingRow(saved=Saved(40_000, 30_000, 0.09)), SavingRow(kind="raven", cost_usd=0.01)],
            "Raven saved $0.0800, counting $0.0100 for its own model. Tool results were "
            "40,000 bytes shorter. Requests used about 30,000 fewer tokens in total.",
        ),
        (
            [SavingRow(saved=Saved(-90, -500, None, repeats=1))],
            "Raven made no known difference in cost. Tool results were 90 bytes longer. "
            "Requests used about 500 more tokens in total, for its instructions and repeated "
            "calls. Calls that the model repeated to get the full result: 1. "
            "Requests left out of the amount, as their price is unknown: 1.",
        ),
    ],
    ids=["nothing yet", "loss", "gain", "no price"],
)
def test_savings_are_told_plainly(rows, text):
    savings = Savings()
    for row in rows:
        savings.add(row)

    assert str(savings) == text
