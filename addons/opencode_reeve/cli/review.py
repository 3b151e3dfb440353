"""`reeve review`."""

import json
from contextlib import closing
from textwrap import indent

import click
import httpx
import msgspec

from ..config import paths
from ..config.terminal import printable
from ..launch.command_gate import CommandGate
from ..launch.gate_client import GateError
from ..review import diff as diffs
from ..review.diff import Diff, ReviewError
from ..review.findings import SEVERITIES, Finding
from ..review.reviewer import Reviewer, authors
from ..review.reviewing import Review, review

FOUND, FAILED = 1, 2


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
        dropped = [msgspec.to_builtins(finding) | {"reason": why} for finding, why in found.dropped]
        report = {
            "status": status,
            "models": served,
            "findings": msgspec.to_builtins(found.findings),
        }
        report |= {"dropped": dropped, "skipped": diff.skipped, "errors": found.failures}
        click.echo(json.dumps(report, indent=2))
    elif text := _as_text(status, diff, found, served):
        click.echo(printable(text))
    for failure in found.failures:
        _say(f"Error: {failure}")
    failing = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on else ()
    return (
        FAILED
        if found.failures
        else FOUND * any(finding.severity in failing for finding in found.findings)
    )


def _review(diff: Diff, model: str | None) -> tuple[Review, list[str]]:
    def on_progress(done: int, parts: int) -> None:
        if parts > 1 or not done:
            _say(f"Reviewing {_files(diff)}: {done} of {parts} parts done")

    with closing(CommandGate(paths.home(), "reeve review")) as gate:
        written_by, link = authors(paths.ledger_file()), gate.wait()
        # There is no TLS, and loading the roots is slow.
        with httpx.Client(
            base_url=link.url, headers=link.headers, trust_env=False, verify=False
        ) as http:
            reviewer = Reviewer(http, model, written_by)
            found = review(diff, reviewer.ask, on_progress)
    if reviewer.is_the_author:
        _say("The reviewer is a model that also made the last edits. --model names another.")
    return found, sorted(reviewer.served)


def _as_text(status: str, diff: Diff, found: Review, served: list[str]) -> str:
    lines = [*map(_shown, found.findings)]
    lines += [f"Not reviewed: {path} ({reason})" for path, reason in diff.skipped.items()]
    if found.dropped:
        lines.append(f"Dropped as refuted or misquoted: {len(found.dropped)} (see --json)")
    if status == "empty":
        lines.append(
            "Nothing to review: "
            + ("no other file changed." if diff.skipped else "the diff is empty.")
        )
    elif status == "complete":
        lines.append(f"Findings: {len(found.findings)}, in {_files(diff)}, by {', '.join(served)}")
    elif diff.files:
        lines.append("The review is incomplete.")
    return "\n".join(lines)


def _files(diff: Diff) -> str:
    return "1 file" if len(diff.files) == 1 else f"{len(diff.files)} files"


def _shown(finding: Finding) -> str:
    lines = (
        f"{finding.start_line}-{finding.end_line}"
        if finding.end_line > finding.start_line
        else finding.start_line
    )
    code = (
        indent(finding.existing_code, "    - ")
        + "\n"
        + indent(finding.suggestion_code or "", "    + ")
    )
    head = f"{finding.path}:{lines}: {finding.severity}, {finding.category}"
    return "\n".join([head, indent(finding.problem, "  "), code.rstrip(), ""])


def _say(text: str) -> None:
    click.echo(printable(text), err=True)
