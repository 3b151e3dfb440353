"""Takes each part of a diff through both passes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import msgspec

from ..jsonio import dumps
from . import prompts
from .diff import Diff, ReviewError
from .findings import SEVERITIES, Finding, Findings, Verdicts, anchor, parse

# Gives a model its instructions and a question, and returns its response. Raises ReviewError.
type AskModel = Callable[[str, str], str]

_PARTS_AT_ONCE = 3


@dataclass
class Review:
    findings: list[Finding] = field(default_factory=list)
    dropped: list[tuple[Finding, str]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of the parts that were not reviewed whole


def review(diff: Diff, ask: AskModel, on_progress: Callable[[int, int], None]) -> Review:
    parts, whole = diff.parts(), Review()
    pool = ThreadPoolExecutor(_PARTS_AT_ONCE)
    try:
        on_progress(0, len(parts))
        for number, found in enumerate(
            pool.map(lambda part: _review_part(part, diff, ask), parts), 1
        ):
            whole.findings += (
                finding for finding in found.findings if finding not in whole.findings
            )
            whole.dropped += found.dropped
            whole.failures += (
                f"part {number} of {len(parts)}: {failure}" for failure in found.failures
            )
            on_progress(number, len(parts))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    whole.findings.sort(
        key=lambda finding: (SEVERITIES.index(finding.severity), finding.path, finding.start_line)
    )
    return whole


def _review_part(part: str, diff: Diff, ask: AskModel) -> Review:
    found = Review()
    try:
        for finding in _asked(ask, prompts.RUBRIC, part, Findings).findings:
            if reason := anchor(finding, diff):
                found.dropped.append((finding, reason))
            else:
                found.findings.append(finding)
        if found.findings:
            _second_pass(found, part, ask)
    except ReviewError as error:
        found.failures.append(str(error))
    return found


def _second_pass(found: Review, part: str, ask: AskModel) -> None:
    claims = dict(enumerate(found.findings, 1))
    listed = dumps([{"id": n} | msgspec.to_builtins(claim) for n, claim in claims.items()]).decode()
    for verdict in _asked(
        ask, prompts.SECOND_PASS, f"{part}\n\nClaims:\n{listed}", Verdicts
    ).verdicts:
        if not verdict.real and verdict.id in claims:
            found.dropped.append((claims.pop(verdict.id), f"refuted: {verdict.why}"))
    found.findings = list(claims.values())


def _asked[T](ask: AskModel, instructions: str, question: str, kind: type[T]) -> T:
    response = ask(instructions, question)
    try:
        return parse(response, kind)
    except ReviewError as error:
        return parse(ask(instructions, f"{question}\n\nOn a first try, {error}."), kind)
