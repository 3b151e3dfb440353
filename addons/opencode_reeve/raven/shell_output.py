"""Parses a shell search's output in the format that its command determines.

`a:1:b:2:c` is line 1 of `a` or line 2 of `a:1:b`, and the text cannot tell which. An output with
any such ambiguous line is not parsed at all.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice

from ..opencode.search_results import Match, SearchResult, ToolOutput
from .shell.formats import OutputFormat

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


def read(expected: OutputFormat, result: str) -> SearchResult | None:
    """None unless each line is a path or a match beyond doubt, or a notice that is kept whole."""
    output = ToolOutput.of(result, may_be_cut=True)
    notices = [line for line in output.lines if _NOTICE.fullmatch(line)]
    lines = [line for line in output.lines if not _NOTICE.fullmatch(line)]
    is_ambiguous = any(any(_numbers(expected, line)) or _PATHLESS.match(line) for line in notices)
    # Errors and output share one stream, so a notice may land in the middle of a line.
    is_garbled = any(map(_REASON.search, lines))
    is_coloured = "\x1b" in result
    if is_ambiguous or is_garbled or is_coloured:
        return None
    if expected.lists_paths:
        parsed = SearchResult([], lines, notices + output.notes)
    elif (matches := _matches(expected, lines)) and _has_real_match(matches):
        parsed = SearchResult.of(matches, notices + output.notes)
    else:
        return None
    return _at_revision(parsed, expected) if parsed.is_plausible else None


def _matches(expected: OutputFormat, lines: list[str]) -> list[Match] | None:
    if matches := _of_one_file(expected, lines):
        return matches
    if any(found["mark"] == ":" for found in map(_PATHLESS.match, lines) if found):
        return None  # grep leaves the path out when a glob or xargs gives it one file
    runs = (list(run) for is_separator, run in groupby(lines, "--".__eq__) if not is_separator)
    groups = list(runs) if expected.has_context else [[line] for line in lines]
    matches = []
    for at, group in enumerate(groups):
        candidates = _interpretations(expected, group)
        if 0 < at < len(groups) - 1:  # `head` or `tail` may have cut the first or last group
            candidates = filter(_has_real_match, candidates)
        found = list(islice(candidates, 2))
        if len(found) != 1:
            return None
        matches += found[0]
    return matches


def _has_real_match(lines: list[Match]) -> bool:
    return not all(line.is_context for line in lines)


def _of_one_file(expected: OutputFormat, lines: list[str]) -> list[Match] | None:
    file, matches = expected.only_operand, []
    for line in lines:
        if expected.has_context and line == "--":
            continue
        found = _PATHLESS.match(line)
        if not file or not found or line.startswith(file.rstrip("/")):
            return None
        matches.append(Match(file, int(found["number"]), found["text"], found["mark"] == "-"))
    return matches


def _numbers(expected: OutputFormat, line: str) -> Iterator[re.Match[str]]:
    """Each place where the path could end and the line's number begin."""
    return (_NUMBER_IN_GROUP if expected.has_context else _NUMBER).finditer(line, 1, _LONGEST_PATH)


def _interpretations(expected: OutputFormat, group: list[str]) -> Iterator[list[Match]]:
    """Each way to read these lines as consecutive lines of one file."""
    first = group[0]
    for found in _numbers(expected, first):
        path, matches = first[: found.start()], []
        for number, line in enumerate(group, int(found["number"])):
            mark = line[len(path) : len(path) + 1]
            start = f"{path}{mark}{number}{mark}"
            if mark not in (":", "-") or not line.startswith(start):
                break
            matches.append(Match(path, number, line[len(start) :], is_context=mark == "-"))
        else:
            yield matches


def _at_revision(parsed: SearchResult, expected: OutputFormat) -> SearchResult | None:
    """git starts each path with the revision that it searched. None if there are several."""
    for revision in expected.revisions:
        start = f"{revision}:"
        files = [path.removeprefix(start) for path in parsed.files if path.startswith(start)]
        if files:
            matches = [replace(match, path=match.path[len(start) :]) for match in parsed.matches]
            is_all = len(files) == len(parsed.files)
            return SearchResult(matches, files, parsed.notes, revision) if is_all else None
    return parsed
