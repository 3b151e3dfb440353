"""Reads a shell search's output in the form that its command gives it.

A line counts only if it can be read in one way. `a:1:b:2:c` is line 1 of `a` or line 2 of
`a:1:b`, and the text cannot tell which, so an output with such a line is not read at all.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice

from ..opencode.search_results import Listing, Match, Printed
from .shell.forms import Form

_LONGEST_PATH = 4096  # PATH_MAX on Linux; macOS has less
_NUMBER = re.compile(r":(?=(?P<number>[1-9]\d{0,9}):)", re.ASCII)
_NUMBER_IN_GROUP = re.compile(r"([:-])(?=(?P<number>[1-9]\d{0,9})\1)", re.ASCII)
_PATHLESS = re.compile(r"(?P<number>[1-9]\d{0,9})(?P<mark>[:-])(?P<text>.*)", re.ASCII)
_REASON = re.compile(
    r": (Permission denied|No such file or directory|Is a directory|binary file matches)"
)
_NOTICE = re.compile(
    rf"""(grep|rg|find):\ .+(?-x:{_REASON.pattern})(\ \(os\ error\ \d+\))?
      | Binary\ file\ .+\ matches
      | .+:\ (binary\ file\ matches|WARNING:\ stopped\ searching\ binary\ file\ after\ match)
        \ \(found\ "\\0"\ byte\ around\ offset\ \d+\)""",
    re.VERBOSE,
)


def read(form: Form, result: str) -> Listing | None:
    """None unless each line is a path or a match beyond doubt, or a notice that is kept whole."""
    printed = _without_cut_lines(Printed.of(result))
    lines: list[str] = []
    notices: list[str] = []
    for line in printed.lines:
        (notices if _NOTICE.fullmatch(line) else lines).append(line)
    could_be_a_match = any(
        any(_numbers(form, notice)) or _PATHLESS.match(notice) for notice in notices
    )
    # Errors and output share one stream, so a notice may land in the middle of a line.
    is_garbled = any(map(_REASON.search, lines))
    is_coloured = "\x1b" in result
    if could_be_a_match or is_garbled or is_coloured:
        return None
    if form.lists_paths:
        listing = Listing([], lines, notices + printed.notes)
    elif (matches := _matches(form, lines)) and not all(match.is_context for match in matches):
        listing = Listing.of(matches, notices + printed.notes)
    else:
        return None
    return _at_revision(listing, form) if listing.is_plausible else None


def _without_cut_lines(printed: Printed) -> Printed:
    lines, notes = list(printed.lines), []
    for may_be_cut, at in ((printed.may_start_mid_line, 0), (printed.may_end_mid_line, -1)):
        if may_be_cut and lines:
            notes.append(f"Not counted, as it may be cut: {lines.pop(at)}")
    return Printed(lines, notes + printed.notes)


def _matches(form: Form, lines: list[str]) -> list[Match] | None:
    if matches := _of_one_file(form, lines):
        return matches
    if any(found["mark"] == ":" for found in map(_PATHLESS.match, lines) if found):
        return None  # grep leaves the path out when a glob or xargs gives it one file
    groups = _groups(lines) if form.has_context else [[line] for line in lines]
    matches = []
    for at, group in enumerate(groups):
        readings = _readings(form, group)
        if 0 < at < len(groups) - 1:  # `head` or `tail` may have cut the match off the others
            readings = (
                reading for reading in readings if not all(match.is_context for match in reading)
            )
        found = list(islice(readings, 2))
        if len(found) != 1:
            return None
        matches += found[0]
    return matches


def _of_one_file(form: Form, lines: list[str]) -> list[Match] | None:
    file, matches = form.only_operand, []
    for line in lines:
        if form.has_context and line == "--":
            continue
        found = _PATHLESS.match(line)
        if not file or not found or line.startswith(file.rstrip("/")):
            return None
        matches.append(Match(file, int(found["number"]), found["text"], found["mark"] == "-"))
    return matches


def _groups(lines: list[str]) -> list[list[str]]:
    return [list(group) for is_gap, group in groupby(lines, "--".__eq__) if not is_gap]


def _numbers(form: Form, line: str) -> Iterator[re.Match[str]]:
    """Each place where the path could end and the line's number begin."""
    return (_NUMBER_IN_GROUP if form.has_context else _NUMBER).finditer(line, 1, _LONGEST_PATH)


def _readings(form: Form, group: list[str]) -> Iterator[list[Match]]:
    """Each way to read these lines as consecutive lines of one file."""
    first = group[0]
    for found in _numbers(form, first):
        path, matches = first[: found.start()], []
        for number, line in enumerate(group, int(found["number"])):
            mark = line[len(path) : len(path) + 1]
            start = f"{path}{mark}{number}{mark}"
            if mark not in (":", "-") or not line.startswith(start):
                break
            matches.append(Match(path, number, line[len(start) :], is_context=mark == "-"))
        else:
            yield matches


def _at_revision(listing: Listing, form: Form) -> Listing | None:
    """git starts each path with the revision that it was given. None if there are several."""
    for revision in form.revisions:
        start = f"{revision}:"
        if any(path.startswith(start) for path in listing.files):
            if not all(path.startswith(start) for path in listing.files):
                return None
            matches = [
                replace(match, path=match.path.removeprefix(start)) for match in listing.matches
            ]
            files = [path.removeprefix(start) for path in listing.files]
            return Listing(matches, files, listing.notes, revision)
    return listing
