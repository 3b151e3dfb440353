import json

import pytest
from click.testing import CliRunner

from opencode_reeve.cli.main import main
from opencode_reeve.config import paths
from tests.support import ledgers
from tests.support.ledgers import row

OLD = {
    "ts": row()["ts"],
    "chain": "main",
    "provider": "z",
    "model": "g",
    "lane": "native",
    "status": "ok",
}
ROWS = [
    row(60 * 24 * 30, cost_usd=100),
    row(req="abcdef01", status="error", code=429, detail="rate limit", tokens=None, cost_usd=None),
    row(req="abcdef01", n=2, model="\x1b[2Jspare\n", latency_ms=3000, tools=["task"]),
    '{"v": 1, "ts": "20',
    row(req="c", session="sub", parent="ses_1", agent="scout", tools=["task"], cost_usd=0.02),
    row(req="d", session="deep", parent="sub", kind="raven", cost_usd=0.001),
    row(req="e", session="other", saved={"bytes": 900, "tokens": 200, "usd": 0.005}),
    OLD | {"req": 7, "latency_ms": 20, "code": 200},
]


def reeve(*words):
    result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert "\x1b" not in result.output
    return json.loads(result.output) if "--json" in words else result.output


@pytest.fixture
def ledger():
    ledgers.write(paths.ledger_file(), ROWS)
    ledgers.write(paths.home() / "gate.jsonl.1", [OLD])


def test_stats(ledger):
    report = reeve("stats", "--json", "--by", "session", "--by", "chain")

    total = report["total"]
    assert (total["attempts"], total["errors"], total["unpriced"], report["torn_rows"]) == (
        7,
        1,
        2,
        1,
    )
    assert (total["cost_usd"], total["cache_hit"], total["raven_net_usd"]) == (0.041, 0.6, 0.004)
    assert (total["p50_ms"], total["p95_ms"]) == (1000, 3000)
    assert {sums["name"]: sums["cost_usd"] for sums in report["by"]["session"]} == {
        "ses_1": 0.031,
        "other": 0.01,
        None: 0,
    }
    assert [sums["name"] for sums in report["by"]["chain"]] == ["standard", "main"]
    assert reeve("stats", "--all", "--json")["total"]["cost_usd"] == 100.041
    assert "Unreadable lines in the ledger, skipped: 1" in reeve("stats")


def test_recent_days_of_a_long_ledger_are_found_whole():
    rows = list(ledgers.busy(5000, days=50))
    ledgers.write(paths.ledger_file(), rows)

    days = reeve("stats", "--all", "--json")["by"]["day"]

    assert reeve("stats", "--days", "9", "--json")["by"]["day"] == days[-9:]
    assert reeve("tail", "--no-follow", "-n", "3").count("\n") == 3


def test_show_and_tail(ledger):
    assert [row["n"] for row in reeve("show", "abcdef", "--json")] == [1, 2]
    assert "1. p/m  error 429  1.0 s  rate limit\n  2. p/\\x1b[2Jspare  ok 200" in reeve(
        "show", "abcdef01"
    )
    assert {row["session"] for row in reeve("show", "ses_1", "--json")} == {"ses_1", "sub", "deep"}
    assert "no request or session has the id" in reeve("show", "nothing")
    assert reeve("tail", "--no-follow", "-n", "1", "--json")["req"] == 7


def test_stored_values_are_shown_in_plain_words():
    redirected = row(req="a", redirects=[{"tool": "bash", "route": "carried"}])
    refused = row(req="b", provider="reeve", model=None, status="error", code=424)
    ledgers.write(paths.ledger_file(), [redirected, refused])

    shown = reeve("tail", "--no-follow")

    assert "bash through a subagent" in shown
    assert "refused by Reeve  error 424" in shown
    assert "refused by Reeve" in reeve("stats")
    assert reeve("show", "a", "--json")[0]["redirects"][0]["route"] == "carried"


def test_empty_ledger_says_how_to_start():
    assert "reeve run" in reeve("stats")
