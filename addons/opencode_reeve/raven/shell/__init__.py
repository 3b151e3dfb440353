"""Decides whether a shell command only searches. Anything not known to be read-only does not."""

from dataclasses import dataclass
from functools import lru_cache

from . import bash, windows
from .formats import OutputFormat, format_of
from .programs import role_of_script
from .windows import Pipelines

# A search takes a line or two. A longer command is a script.
MAX_CHARACTERS = 4000


@dataclass(frozen=True)
class ShellSearch:
    """A shell command that only searches."""

    words: tuple[str, ...]  # the arguments of all its programs
    prints: OutputFormat | None  # None if the command does not determine it


@lru_cache(maxsize=4096)
def parse_search(command: str) -> ShellSearch | None:
    if len(command) > MAX_CHARACTERS:
        return None
    try:
        return _search_in(bash.pipelines(command)) or _search_in(windows.pipelines(command))
    except RecursionError:
        return None


def _search_in(pipelines: Pipelines | None) -> ShellSearch | None:
    if pipelines is None or role_of_script(pipelines) is None:
        return None
    words = tuple(word for pipeline in pipelines for stage in pipeline for word in stage[1:])
    return ShellSearch(words, format_of(pipelines))
