"""Whether a shell command only searches. Whatever is not known to be read-only is not a search."""

from dataclasses import dataclass
from functools import lru_cache

from . import bash, windows
from .forms import Form, form_of
from .programs import Pipelines, ProgramRole, role_of_script

# Searches run to a line or two. A longer command is a script.
MAX_CHARACTERS = 4000


@dataclass(frozen=True)
class ShellSearch:
    words: tuple[str, ...]
    form: Form | None  # of its output; None if the command does not settle that


@lru_cache(maxsize=4096)
def parse_search(command: str) -> ShellSearch | None:
    if len(command) > MAX_CHARACTERS:
        return None
    try:
        return _search_in(bash.pipelines(command)) or _search_in(windows.pipelines(command))
    except RecursionError:
        return None


def _search_in(pipelines: Pipelines | None) -> ShellSearch | None:
    if pipelines is None or role_of_script(pipelines) is ProgramRole.OTHER:
        return None
    words = tuple(word for pipeline in pipelines for stage in pipeline for word in stage[1:])
    return ShellSearch(words, form_of(pipelines))
