"""Parses the results of opencode's search tools. A parser gives None if any line is unclear."""

import re
from dataclasses import dataclass

# opencode's own lines before and after a tool's output, in v1 and v2.
_NOTE = re.compile(
    r"""\.\.\.(output|\d+\ (lines|bytes))\ truncated\.\.\.
      | (The\ tool\ call\ succeeded\ but\ the\ output\ was\ truncated\.\ )?
        Full\ output\ saved\ to:\ .+
      | Use\ (Grep\ to\ search\ the\ full\ content|the\ Task\ tool\ to\ have\ explore\ agent)\ .+
      | \(Results\ (are\ )?truncated.*\)
      | </?shell_metadata> | Exited\ with\ code\ \d+
      | (?P<tail>\[showing\ lines\ (?!1-)\d+-\d+\ of\ \d+;\ .+\])
      | \[showing\ (lines\ 1-\d+|0\ lines)\ of\ \d+;\ .+\]
      | (?P<stopped>Killed\ by\ \w+ | Timed\ out\ before\ completion | User\ aborted\ the\ command
        | (Command\ exceeded|\w+\ tool\ terminated\ command\ after\ exceeding)\ timeout\ .+)""",
    re.VERBOSE,
)
_TOTAL = re.compile(r"Found (\d{1,9}) matches( \(more matches available\))?")
_MATCH = re.compile(r"  Line (\d{1,9}): (.*)")
_ABSOLUTE = re.compile(r"([A-Za-z]:)?[/\\]")
# Programs print errors as `name: reason`, and git quotes a name in which it escapes characters.
_NOT_IN_A_PATH = re.compile(r'^\s|\s$|: |["\x00-\x1f]')


@dataclass(frozen=True, slots=True)
class Match:
    path: str
    line: int
    text: str
    is_context: bool = False  # a line near a match


@dataclass(frozen=True)
class SearchResult:
    """A parsed search result. `notes` are its other lines, such as "Results truncated"."""

    matches: list[Match]
    files: list[str]
    notes: list[str]
    revision: str = ""  # the git revision searched, if not the files on disk

    @classmethod
    def of(cls, matches: list[Match], notes: list[str]) -> "SearchResult":
        return cls(matches, list(dict.fromkeys(match.path for match in matches)), notes)

    @property
    def is_plausible(self) -> bool:
        """Whether it has paths, all of which look like paths, and names no place twice."""
        places = {(match.path, match.line) for match in self.matches}
        return (
            0 < len(self.files) == len(set(self.files))
            and len(places) == len(self.matches)
            and all(path and not _NOT_IN_A_PATH.search(path) for path in self.files)
        )


@dataclass(frozen=True)
class ToolOutput:
    """A tool's own lines, and the notes that opencode put around them."""

    lines: list[str]
    notes: list[str]

    @classmethod
    def of(cls, result: str, *, may_be_cut: bool = False) -> "ToolOutput":
        """With `may_be_cut`, as for a shell, a line that may be incomplete becomes a note."""
        lines = result.split("\n")
        start, end = 0, len(lines)
        while start < end and (not lines[start] or _NOTE.fullmatch(lines[start])):
            start += 1
        while start < end and (not lines[end - 1] or _NOTE.fullmatch(lines[end - 1])):
            end -= 1
        own, notes = lines[start:end], list(filter(None, lines[:start] + lines[end:]))
        if all(line.endswith("\r") for line in own):
            own = [line[:-1] for line in own]
        kinds = {found.lastgroup for found in map(_NOTE.fullmatch, notes) if found and may_be_cut}
        # v2 keeps only the last bytes of a long output, and a stopped command may end mid-line.
        cut = [own.pop(at) for kind, at in (("tail", 0), ("stopped", -1)) if kind in kinds and own]
        return cls(own, [f"Not counted, as it may be cut: {line}" for line in cut] + notes)


def read_grep(result: str) -> SearchResult | None:
    output = ToolOutput.of(result)
    total = _TOTAL.fullmatch(output.lines[0]) if output.lines else None
    if total is None:
        return None
    path, matches = None, []
    for line in filter(None, output.lines[1:]):
        if path and (found := _MATCH.fullmatch(line)):
            matches.append(Match(path, int(found[1]), found[2]))
        elif _ABSOLUTE.match(line) and line.endswith(":"):
            path = line[:-1]
        else:
            return None
    is_whole = int(total[1]) == len(matches)
    if not is_whole and not output.notes:
        return None
    # The tool's own total is worth keeping only if there are more matches than these.
    parsed = SearchResult.of(matches, [total[0]] * bool(total[2] or not is_whole) + output.notes)
    return parsed if parsed.is_plausible else None


def read_glob(result: str) -> SearchResult | None:
    output = ToolOutput.of(result)
    parsed = SearchResult([], output.lines, output.notes)
    return parsed if parsed.is_plausible and all(map(_ABSOLUTE.match, parsed.files)) else None
