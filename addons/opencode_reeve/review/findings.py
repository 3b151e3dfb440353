"""A model's findings, and the check of each against the diff."""

import re
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from .diff import Diff, Line, ReviewError

type Severity = Literal["critical", "high", "medium", "low"]

SEVERITIES: tuple[str, ...] = get_args(Severity.__value__)
CATEGORIES = (
    "bug",
    "security",
    "performance",
    "maintainability",
    "test",
    "style",
    "documentation",
    "other",
)
_PREFIX = re.compile(r"^\s*(\d+ )?[+-](?= )|^\s*\d+   ")


class Finding(Struct, kw_only=True):
    severity: str
    category: str = "other"
    path: str
    start_line: int = 0
    end_line: int = 0
    problem: str
    existing_code: str = ""
    suggestion_code: str | None = None

    def __post_init__(self) -> None:
        self.severity, self.category = self.severity.lower(), self.category.lower()
        self.category = self.category if self.category in CATEGORIES else "other"
        if self.severity not in SEVERITIES:
            raise ValueError(f"severity must be one of {', '.join(SEVERITIES)}")


class Findings(Struct):
    findings: list[Finding]


class Verdict(Struct):
    id: int
    real: bool
    why: str = ""


class Verdicts(Struct):
    verdicts: list[Verdict]


def parse[T](response: str, kind: type[T]) -> T:
    """Models put JSON in a fence, or say something around it."""
    try:
        return msgspec.json.decode(
            response[response.find("{") : response.rfind("}") + 1], type=kind, strict=False
        )
    except (ValueError, RecursionError) as error:
        raise ReviewError(f"the model's response is not the expected JSON ({error})") from error


def anchor(finding: Finding, diff: Diff) -> str | None:
    """Move a finding to where its quoted code is. Returns why it must be dropped, if it must."""
    quote = [line for line in map(_bare, finding.existing_code.splitlines()) if line]
    if not quote:
        return "it quotes no code"
    cited = finding.path.replace("\\", "/")
    named = [
        path
        for path in diff.files
        if f"/{path}".endswith(f"/{cited}") or cited.endswith(f"/{path}")
    ]
    named = [cited] if cited in diff.files else named
    for paths in (named, list(diff.files)):
        places = [(path, *span) for path in paths for span in _spans(quote, diff.files[path])]
        # In a file that the model did not name, only a quote that is unique will do.
        if places and (paths is named or len(places) == 1):
            place = min(places, key=lambda place: abs(place[1] - finding.start_line))
            finding.path, finding.start_line, finding.end_line = place
            return None
    return "its quoted code is not in that file's diff" if named else "its file is not in the diff"


def _spans(quote: list[str], lines: list[Line]) -> list[tuple[int, int]]:
    """In the new text, else in the old: a fault may be that something was removed."""
    for other_side in "-+":
        side = [
            (line.number, bare)
            for line in lines
            if line.mark not in (other_side, "@") and (bare := _bare(line.text))
        ]
        starts = (at for at in range(len(side) - len(quote) + 1) if quote[0] in side[at][1])
        found = [
            (side[at][0], side[at + len(quote) - 1][0])
            for at in starts
            if all(
                part in text
                for part, (_, text) in zip(quote, side[at : at + len(quote)], strict=True)
            )
        ]
        if found:
            return found
    return []


def _bare(line: str) -> str:
    """Without its spaces, and the number and mark that a model may copy with it."""
    return "".join(_PREFIX.sub("", line).split())
