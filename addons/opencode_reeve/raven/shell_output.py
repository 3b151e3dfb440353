"""Takes the output of a shell's search apart. What it cannot place, it keeps as a note."""

import re
from itertools import pairwise

from ..opencode.search_tools import Listing, Match, truncation_notes

_NUMBERED = re.compile(r"(?P<path>(?:[A-Za-z]:)?[^:\t]{1,400}):(?P<line>\d{1,9}):(?P<text>.*)")
_UNNUMBERED = re.compile(r"(?P<path>(?:[A-Za-z]:)?[^:\s]{1,400}):(?P<line>)(?P<text>.*)")
_OF_ONE_FILE = re.compile(r"(?P<path>)(?P<line>\d{1,9}):(?P<text>.*)")
_CONTEXT = re.compile(r"(?:^|-)(?=(\d{1,9})-)")
# Tells a path from the start of a line of code or of a log, such as `else` or `2026-01-02 10`.
_FILE = re.compile(r"(?![\d/.-]+(\s|T|$))[^=(){}\"'#<>|]*([/\\][^/\\]+|\.[A-Za-z]\w*|file)")


def read_matches(result: str) -> Listing | None:
    """None if most of it is in no form of grep's."""
    lines = [line for line in result.replace("\r\n", "\n").split("\n") if line.strip("- ")]
    for form in (_NUMBERED, _OF_ONE_FILE, _UNNUMBERED):
        listing = _read(lines, form)
        numbers = [match.line for match in listing.matches]
        # A log's lines start with digits and a colon too, but those do not keep rising.
        rises = form is not _OF_ONE_FILE or all(a < b for a, b in pairwise(numbers))
        if len(listing.matches) > len(listing.notes) and rises:
            return listing
    return None


def read_files(result: str) -> Listing | None:
    """None unless each line is a path: `tree` and `ls -R` are grouped already."""
    notes = truncation_notes(result)
    files = [line for line in result.splitlines() if line and line not in notes]
    is_plain = all(not re.search(r"^\s|\s\s|[:\t\0]\s|:$|^\d+ |[│├└]|-- ", line) for line in files)
    return Listing([], files, notes) if files and is_plain else None


def _read(lines: list[str], form: re.Pattern[str]) -> Listing:
    found = list(map(form.match, lines))
    paths = {it["path"] for it in found if it}
    paths = {it for it in paths if not it or (_FILE.fullmatch(it) and not _near(it, paths))}
    listing = Listing([], [], [])
    for line, parts in zip(lines, found, strict=True):
        if parts and parts["path"] in paths and not _is_complaint(parts["text"]):
            listing.matches.append(Match(parts["path"], int(parts["line"] or 0), parts["text"]))
        elif context := _near(line, paths):
            listing.matches.append(context)
        else:
            listing.notes.append(line)
    listing.files.extend(dict.fromkeys(match.path for match in listing.matches))
    return listing


def _near(line: str, paths: set[str]) -> Match | None:
    """The line, if it is one that grep shows for context: `path-12-text`."""
    for found in _CONTEXT.finditer(line, 0, 400):
        if (path := line[: found.start()]) in paths:
            return Match(path, int(found[1]), line[found.end(1) + 1 :], is_context=True)
    return None


def _is_complaint(text: str) -> bool:
    return text.startswith((" No such file", " Permission denied", " binary file matches"))
