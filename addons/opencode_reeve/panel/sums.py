"""The page's sums over the ledger: a line of JSON for each line of input, or an empty one if
nothing has changed. A process of its own, since a thread's work would hold up streams.
"""

import sys
from pathlib import Path

from ..jsonio import Json, dumps
from ..ledger.summary import LedgerSummary, days_ago, start_of_days

_SESSIONS = 30


def serve(ledger: Path, days: int) -> None:
    since = days_ago(1) if days == 1 else start_of_days(days)
    report = LedgerSummary(ledger, since, by_session=True, by_hour=days == 1)
    for number, _ in enumerate(sys.stdin.buffer):
        has_news = report.update() or number == 0
        sys.stdout.buffer.write((dumps({"sums": _sums(report)}) if has_news else b"") + b"\n")
        sys.stdout.buffer.flush()


def _sums(report: LedgerSummary) -> Json:
    return {
        "total": report.total(),
        "periods": report.by("day"),
        "models": report.by("model"),
        "sessions": report.by("session", _SESSIONS),
        "torn": report.torn,
    }


if __name__ == "__main__":
    serve(Path(sys.argv[1]), int(sys.argv[2]))
