"""A model's findings, and the check of each against the diff."""

import re
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from .diff import Diff, Line, ReviewError

type Severity = Literal["critical", "high", "medium", "low"]

SEVERITIES: tuple[str, ...] = get_args(Severity.__value__)
CATEGORIES = "bug|security|performance|maintainability|test|style|documentation|other"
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
        self.category = self.category if self.category in CATEGORIES.split("|") else "other"
        if self.severity not in SEVERITIES:
            raise ValueError(f"severity must be one of {', '.join(SEVERITIES)}")


class Findings(Struct):
    findings: list[Finding]


class Verdict(Struct):
    """The second pass's opinion of one finding."""

    id: int
    real: bool
    why: str = ""


class Verdicts(Struct):
    verdicts: list[Verdict]


def parse[T](response: str, kind: type[T]) -> T:
    """Models put JSON in a fence, or say something around it."""
    text = response[response.find("{") : response.rfind("}") + 1]
    try:
        return msgspec.json.decode(text, type=kind, strict=False)
    except (ValueError, RecursionError) as error:
        raise ReviewError(f"the model's response is not the expected JSON ({error})") from error


def locate(finding: Finding, diff: Diff) -> str | None:
    """Move a finding to where its quoted code is. Returns why it must be dropped, if it must."""
    quote = [line for line in map(_normalized, finding.existing_code.splitlines()) if line]
    if not quote:
        return "it quotes no code"
    cited = finding.path.replace("\\", "/")
    alike = [path for path in diff.files if _ends_with(path, cited) or _ends_with(cited, path)]
    named = [cited] if cited in diff.files else alike
    for paths in (named, list(diff.files)):
        places = [(path, *span) for path in paths for span in _spans(quote, diff.files[path])]
        # In a file that the model did not name, only a quote that is unique will do.
        if places and (paths is named or len(places) == 1):
            place = min(places, key=lambda place: abs(place[1] - finding.start_line))
            finding.path, finding.start_line, finding.end_line = place
            return None
    return "its quoted code is not in that file's diff" if named else "its file is not in the diff"


def _ends_with(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")


def _spans(quote: list[str], lines: list[Line]) -> list[tuple[int, int]]:
    """Where the quote is in the new text, or else in the old, since a removal may be the bug."""
    for other_side in "-+":
        side = [
            (line.number, bare)
            for line in lines
            if line.mark not in (other_side, "@") and (bare := _normalized(line.text))
        ]
        found = [
            (side[at][0], side[at + len(quote) - 1][0])
            for at in range(len(side) - len(quote) + 1)
            if all(part in side[at + offset][1] for offset, part in enumerate(quote))
        ]
        if found:
            return found
    return []


def _normalized(line: str) -> str:
    """Without its spaces, and the number and mark that a model may copy with it."""
    return "".join(_PREFIX.sub("", line).split())
