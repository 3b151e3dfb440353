"""`reeve review`."""

import json
from contextlib import closing
from textwrap import indent

import click
import httpx
from msgspec import to_builtins

from ..config import paths
from ..config.terminal import printable
from ..launch.command_gate import CommandGate
from ..launch.gate_client import GateError
from ..review import diff as diffs
from ..review.diff import Diff, ReviewError
from ..review.findings import SEVERITIES, Finding
from ..review.reviewer import Reviewer, authors
from ..review.reviewing import Review, review


def run(revisions: str | None, model: str | None, fail_on: str | None, *, as_json: bool) -> int:
    """Returns the exit status."""
    diff, found, served = Diff(), Review(), list[str]()
    try:
        diff = diffs.read(revisions)
        if diff.files:
            found, served = _review(diff, model)
    except (ReviewError, GateError) as error:
        found.failures.append(str(error))
    status = "incomplete" if found.failures else "complete" if diff.files else "empty"
    if as_json:
        report = {
            "status": status,
            "models": served,
            "findings": to_builtins(found.findings),
            "dropped": [to_builtins(finding) | {"reason": why} for finding, why in found.dropped],
            "skipped": diff.skipped,
            "errors": found.failures,
        }
        click.echo(json.dumps(report, indent=2))
    elif text := _as_text(status, diff, found, served):
        click.echo(printable(text))
    for failure in found.failures:
        _say(f"Error: {failure}")
    failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on else ()
    is_severe = any(finding.severity in failing for finding in found.findings)
    return 2 if found.failures else 1 if is_severe else 0


def _review(diff: Diff, model: str | None) -> tuple[Review, list[str]]:
    def on_progress(done: int, parts: int) -> None:
        if parts > 1 or not done:
            _say(f"Reviewing {_files(diff)}: {done} of {parts} parts done")

    with closing(CommandGate(paths.home(), "reeve review")) as gate:
        written_by, client = authors(paths.ledger_file()), gate.wait()
        url, headers = client.url, client.headers
        # verify=False skips the slow loading of root certificates. The gate speaks plain HTTP.
        with httpx.Client(base_url=url, headers=headers, trust_env=False, verify=False) as http:
            reviewer = Reviewer(http, model, written_by)
            found = review(diff, reviewer.ask, on_progress)
    if reviewer.is_the_author:
        _say("The reviewing model also made the last edits. Use --model to choose another.")
    return found, sorted(reviewer.served)


def _as_text(status: str, diff: Diff, found: Review, served: list[str]) -> str:
    lines = [*map(_shown, found.findings)]
    lines += [f"Not reviewed: {path} ({reason})" for path, reason in diff.skipped.items()]
    if found.dropped:
        lines.append(f"Findings dropped as wrong or misquoted: {len(found.dropped)} (see --json)")
    if status == "empty":
        why = "no other file changed" if diff.skipped else "the diff is empty"
        lines.append(f"Nothing to review: {why}.")
    elif status == "complete":
        lines.append(f"Findings: {len(found.findings)}, in {_files(diff)}, by {', '.join(served)}")
    elif diff.files:
        lines.append("The review is incomplete.")
    return "\n".join(lines)


def _files(diff: Diff) -> str:
    return "1 file" if len(diff.files) == 1 else f"{len(diff.files)} files"


def _shown(finding: Finding) -> str:
    end = f"-{finding.end_line}" if finding.end_line > finding.start_line else ""
    head = f"{finding.path}:{finding.start_line}{end}: {finding.severity}, {finding.category}"
    old, new = indent(finding.existing_code, "    - "), finding.suggestion_code or ""
    code = f"{old}\n{indent(new, '    + ')}".rstrip()
    return "\n".join([head, indent(finding.problem, "  "), code, ""])


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
