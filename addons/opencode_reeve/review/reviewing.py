"""Reviews each part of a diff in two passes: one finds problems, the other tries to refute them."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import msgspec

from ..jsonio import dumps
from . import prompts
from .diff import Diff, ReviewError
from .findings import SEVERITIES, Finding, Findings, Verdicts, locate, parse

# Gives a model its instructions and a question, and returns its response. Raises ReviewError.
type AskModel = Callable[[str, str], str]

_PARTS_AT_ONCE = 3


@dataclass
class Review:
    """The outcome for one part of a diff, or for all of it."""

    findings: list[Finding] = field(default_factory=list)
    dropped: list[tuple[Finding, str]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # why a part was not fully reviewed


def review(diff: Diff, ask: AskModel, on_progress: Callable[[int, int], None]) -> Review:
    parts, whole = diff.parts(), Review()
    pool = ThreadPoolExecutor(_PARTS_AT_ONCE)
    try:
        on_progress(0, len(parts))
        reviews = pool.map(lambda part: _review_part(part, diff, ask), parts)
        for number, found in enumerate(reviews, 1):
            whole.findings += (new for new in found.findings if new not in whole.findings)
            whole.dropped += found.dropped
            whole.failures += (f"part {number} of {len(parts)}: {why}" for why in found.failures)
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
        for finding in _ask_for(ask, prompts.RUBRIC, part, Findings).findings:
            if reason := locate(finding, diff):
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
    question = f"{part}\n\nClaims:\n{listed}"
    for verdict in _ask_for(ask, prompts.SECOND_PASS, question, Verdicts).verdicts:
        if not verdict.real and verdict.id in claims:
            found.dropped.append((claims.pop(verdict.id), f"refuted: {verdict.why}"))
    found.findings = list(claims.values())


def _ask_for[T](ask: AskModel, instructions: str, question: str, kind: type[T]) -> T:
    """Asks a second time if the first response is not JSON of this kind."""
    response = ask(instructions, question)
    try:
        return parse(response, kind)
    except ReviewError as error:
        return parse(ask(instructions, f"{question}\n\nOn a first try, {error}."), kind)
