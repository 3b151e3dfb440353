"""Works out the format of a search's output from its command. An unknown option gives None."""

import re
from dataclasses import dataclass, replace
from getopt import GetoptError, gnu_getopt

from .programs import UNKNOWN_PATH, program_in, run_by_xargs, script_in, words_before
from .windows import Pipelines


@dataclass(frozen=True)
class OutputFormat:
    """A path on each line, or `path:number:text`."""

    lists_paths: bool = False
    has_context: bool = False  # also `path-number-text`, in groups separated by `--`
    only_operand: str | None = None  # if this is a file, the lines leave out its path
    revisions: tuple[str, ...] = ()  # the words that git may put before each path


@dataclass(frozen=True)
class _Options:
    """A program's options whose effect on its output is known, spelled as for getopt."""

    short: str
    long: str

    def parse(self, arguments: list[str]) -> tuple[set[str], list[str]] | None:
        # getopt has no optional values. If there is colour, the reader sees it in the output.
        arguments = [re.sub(r"^--colou?r(=\w+)?$", "--color=auto", word) for word in arguments]
        try:
            given, operands = gnu_getopt(arguments, self.short, ["color=", *self.long.split()])
        except GetoptError:
            return None
        return {name for name, _ in given}, operands


_COMMON_TO_GREPS = (
    "line-number files-with-matches files-without-match regexp= file= max-count= ignore-case "
    "fixed-strings word-regexp invert-match text after-context= before-context= context= "
)
_GREP = _Options(
    "EFGHILPRailnrsvwxA:B:C:d:e:f:m:",
    _COMMON_TO_GREPS + "extended-regexp perl-regexp line-regexp recursive dereference-recursive "
    "with-filename no-messages line-buffered include= exclude= exclude-dir= binary-files=",
)
_RIPGREP = _Options(
    ".FHLPSailnsuvwxA:B:C:M:T:d:e:f:g:j:m:t:",
    _COMMON_TO_GREPS + "files pcre2 line-regexp smart-case case-sensitive with-filename no-heading "
    "no-messages no-config hidden follow no-ignore no-ignore-vcs glob= iglob= type= type-not= "
    "type-add= max-depth= max-filesize= max-columns= max-columns-preview sort= threads=",
)
_GIT_GREP = _Options(
    "EFGHILPailnrvwA:B:C:e:f:m:",
    _COMMON_TO_GREPS + "name-only extended-regexp perl-regexp cached untracked no-index full-name "
    "recurse-submodules no-color and or not all-match max-depth=",
)
_FD = _Options(
    "FHILagipsuE:S:d:e:t:",
    "hidden no-ignore follow absolute-path glob fixed-strings ignore-case full-path "
    "exclude= size= max-depth= extension= type= changed-within=",
)
_GREP_AS_FILTER = _Options(
    "EFPivwxe:m:", "extended-regexp fixed-strings ignore-case invert-match word-regexp regexp="
)
_GREPS = ("grep", "egrep", "fgrep", "ggrep")
_LISTS_PATHS = {"-l", "--files", "--files-with-matches", "--files-without-match", "--name-only"}
_CONTEXT = {"-A", "-B", "-C", "--after-context", "--before-context", "--context"}

# Filters, with their allowed arguments. A slice keeps consecutive lines, a selection any lines.
_COUNT = r"((-n ?|--lines[= ]|-)[+-]?\d+)?"
_SLICES = {
    "head": _COUNT,
    "tail": _COUNT,
    "cat": "",
    "sed": r"-n \d+,\d+p",
    "select-object": r"(?i)-(first|last) \d+",
}
_SELECTIONS = _SLICES | {"sort": r"((-[dfnruV]+|-t ?\S|-k ?\d[\w,.]*)( |$))*", "uniq": ""}
_CHANGES_FOLDER = ("cd", "chdir", "set-location", "sl")


def format_of(pipelines: Pipelines) -> OutputFormat | None:
    """None unless a single search prints it all, since two outputs could not be told apart."""
    printing = [pipeline for pipeline in pipelines if not _is_silent(*program_in(pipeline[0]))]
    searches = [pipeline for pipeline in printing if not _echoes_words(*program_in(pipeline[0]))]
    if len(searches) != 1:
        return None
    first, *stages = searches[0]
    output = _of_program(*program_in(first))
    for stage in stages:
        output = output and _after_stage(output, *program_in(stage))
    # Words, as from `|| echo none`, could be mistaken for a path, though not for a match.
    return None if output and output.lists_paths and printing != searches else output


def _is_silent(name: str, arguments: list[str]) -> bool:
    return name in ("true", ":") or (name in _CHANGES_FOLDER and arguments not in ([], ["-"]))


def _echoes_words(name: str, arguments: list[str]) -> bool:
    return name == "echo" and bool(re.fullmatch(r"\w[\w .,'!]*", " ".join(arguments)))


def _of_program(name: str, arguments: list[str]) -> OutputFormat | None:
    if script := script_in(name, arguments):
        return format_of(script)
    if name in _GREPS:
        return _grep(_GREP, arguments)
    if name in ("rg", "ripgrep"):
        return _grep(_RIPGREP, arguments)
    if name == "git":
        return _grep(_GIT_GREP, arguments[arguments.index("grep") + 1 :])
    if name in ("find", "gfind"):
        return _find(arguments)
    if name in ("fd", "fdfind"):
        return OutputFormat(lists_paths=True) if _FD.parse(arguments) else None
    return _of_cmd_program(name, arguments)


def _grep(options: _Options, arguments: list[str]) -> OutputFormat | None:
    if (parsed := options.parse(arguments)) is None:
        return None
    given, operands = parsed
    if not given & {"-e", "-f", "--regexp", "--file"}:
        operands = operands[1:]
    revisions = tuple(operands) if options is _GIT_GREP else ()
    if given & _LISTS_PATHS or ("-L" in given and options is not _RIPGREP):
        return OutputFormat(lists_paths=True, revisions=revisions)
    # Without line numbers, a colon in a name looks like the one that ends the name.
    if not given & {"-n", "--line-number"}:
        return None
    is_one = len(operands) == 1 and not revisions and _is_literal(operands[0])
    return OutputFormat(False, bool(given & _CONTEXT), operands[0] if is_one else None, revisions)


def _is_literal(operand: str) -> bool:
    return not re.search(r"^[\[-]|[*?{]", operand) and UNKNOWN_PATH not in operand


def _find(arguments: list[str]) -> OutputFormat | None:
    if len(arguments) > 1 and not any(word.startswith("-") for word in arguments):
        return None  # cmd's `find "text" file` prints lines
    actions = [word for word in arguments if re.fullmatch(r"-(print[0f]?|ls|exec(dir)?|D)", word)]
    if actions in ([], ["-print"]):
        return OutputFormat(lists_paths=True)
    if actions != ["-exec"]:
        return None
    return _on_each_file(words_before((";", "+"), arguments[arguments.index("-exec") + 1 :]))


def _on_each_file(command: list[str]) -> OutputFormat | None:
    output = _of_program(*program_in(command))
    # With context, no `--` would separate the last group of one run from the first of the next.
    return replace(output, only_operand=None) if output and not output.has_context else None


def _of_cmd_program(name: str, arguments: list[str]) -> OutputFormat | None:
    words = [word.lower() for word in arguments if word.startswith("/")]
    switches = {part for word in words for part in re.sub(r"^/c:.*", "", word).split("/") if part}
    if name == "dir" and {"b", "s"} <= switches <= {"b", "s", "a-d", "ad"}:
        return OutputFormat(lists_paths=True)
    if name == "findstr" and "n" in switches and switches <= set("nsirlpbex"):
        return OutputFormat()
    return None


def _after_stage(output: OutputFormat, name: str, arguments: list[str]) -> OutputFormat | None:
    """The format after a later stage of the pipeline has processed lines in the format `output`."""
    if name == "xargs":
        return _on_each_file(run_by_xargs(arguments)) if output.lists_paths else None
    if name in (*_GREPS, "rg") and not output.has_context:
        given, operands = _GREP_AS_FILTER.parse(arguments) or (set(), [])
        return output if len(operands) == (0 if given & {"-e", "--regexp"} else 1) else None
    known = (_SLICES if output.has_context else _SELECTIONS).get(name)
    return output if known is not None and re.fullmatch(known, " ".join(arguments)) else None
