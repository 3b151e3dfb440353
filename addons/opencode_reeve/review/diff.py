"""Reads the change to review from git, and splits it into parts that fit a model."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchedFile, PatchSet

MAX_BYTES = 8 << 20
PART_CHARACTERS = 60_000
_WIDEST_LINE = 5000
_CONTEXT_LINES = 15
_OPTIONS = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--submodule=short")
_SECRETS = re.compile(
    r"(^|/)(\.env(\.(?!example|sample|template)[^/]+)?|id_(rsa|ed25519)|[^/]+\.(pem|key))$"
)
_GENERATED = re.compile(r"(\.lock|-lock\.(json|yaml)|go\.sum|\.min\.(js|css)|\.map)$")


class ReviewError(Exception):
    """The diff or a model's response cannot be used. The message is for the user."""


@dataclass(frozen=True)
class Line:
    number: int  # in the new file; for a removed line, that of the line after it
    mark: str  # "+", "-", " ", or "@" for a hunk's header
    text: str

    def __str__(self) -> str:
        """With its number, so that a model need not count."""
        return f"{'' if self.mark in '-@' else self.number:>5} {self.mark} {self.text}"


@dataclass
class Diff:
    files: dict[str, list[Line]] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # with the reason

    def parts(self) -> list[str]:
        parts: list[list[str]] = []
        room = 0
        for path, lines in self.files.items():
            rows = list(map(str, lines))
            size = sum(map(len, rows))
            room = 0 if room < size <= PART_CHARACTERS else room  # keep a file whole if it can be
            for at, row in enumerate(rows):
                is_full = room < len(row)
                if is_full:
                    parts.append([])
                    room = PART_CHARACTERS
                parts[-1] += [f"=== {path}", row] if is_full or not at else [row]
                room -= len(row)
        return ["\n".join(part) for part in parts]


def read(revisions: str | None) -> Diff:
    if shutil.which("git") is None:
        raise ReviewError("git is not installed, or not on PATH")
    _git("rev-parse", "--show-toplevel")
    text = _diff("--end-of-options", revisions, "--") if revisions else _working_tree()
    if len(text) > MAX_BYTES:
        raise ReviewError(f"the diff is over {MAX_BYTES >> 20} MB; review a smaller range")
    diff = Diff()
    try:
        for file in PatchSet(f"{line}\n" for line in text.split("\n")[:-1]):
            _add(diff, file)
    except UnidiffParseError as error:
        raise ReviewError(f"git's diff cannot be parsed: {error}") from error
    return diff


def _add(diff: Diff, file: PatchedFile) -> None:
    path, lines = file.path, []
    for hunk in file:
        lines.append(Line(0, "@", hunk.section_header))
        number = max(hunk.target_start, 1)
        for line in (line for line in hunk if line.line_type in "+- "):
            lines.append(Line(number, line.line_type, line.value.rstrip("\r\n")))
            number += not line.is_removed
    widest = max((len(line.text) for line in lines), default=0)
    reasons = {
        "binary": file.is_binary_file,
        "it may hold secrets": _SECRETS.search(path),
        "generated": _GENERATED.search(path),
        f"a line has over {_WIDEST_LINE} characters": widest > _WIDEST_LINE,
        "no line changed": not lines,
    }
    if reason := next((reason for reason, applies in reasons.items() if applies), None):
        diff.skipped[path] = reason
    else:
        diff.files.setdefault(path, []).extend(lines)


def _working_tree() -> str:
    """New files are marked in a copy of the index, so that the user's own stays as it is."""
    index = Path(_git("rev-parse", "--git-path", "index").strip())
    base = _git("rev-list", "-1", "--ignore-missing", "HEAD", "--").strip()
    base = base or _git("hash-object", "-t", "tree", "--stdin").strip()  # no commit yet
    with TemporaryDirectory() as folder:
        copy = Path(folder) / "index"
        if index.exists():
            shutil.copy2(index, copy)
        _git("add", "--intent-to-add", "--ignore-removal", "--", ":/", index=copy)
        return _diff(base, "--", index=copy)


def _diff(*arguments: str, index: Path | None = None) -> str:
    settings = ("-c", "core.quotePath=false", "-c", "diff.suppressBlankEmpty=false")
    form = (*_OPTIONS, f"-U{_CONTEXT_LINES}", "--src-prefix=a/", "--dst-prefix=b/")
    return _git(*settings, "diff", *form, *arguments, index=index)


def _git(*arguments: str, index: Path | None = None) -> str:
    env = os.environ | ({"GIT_INDEX_FILE": str(index)} if index else {})
    done = subprocess.run(["git", *arguments], input=b"", env=env, capture_output=True, check=False)
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise ReviewError(message.removeprefix("fatal: "))
    return done.stdout.decode(errors="replace")
