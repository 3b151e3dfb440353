"""The allow-list: the programs that a search may be made of, and the options that rule each out."""

import re
from collections.abc import Callable
from enum import Enum, auto
from itertools import dropwhile, takewhile

from . import windows
from .windows import Pipelines

__all__ = [
    "UNKNOWN_PATH",
    "Pipelines",
    "ProgramRole",
    "program_in",
    "role_of",
    "role_of_script",
    "run_by_xargs",
    "script_in",
]

UNKNOWN_PATH = "/unknown"


class ProgramRole(Enum):
    MATCHES = auto()  # a search for lines
    FILES = auto()  # a search for names
    FILTER = auto()  # reshapes what it is given
    DESCRIBES = auto()  # tells of the files that it is given
    NEUTRAL = auto()
    OTHER = auto()


_SEARCHES = (ProgramRole.MATCHES, ProgramRole.FILES)
_NEUTRAL = (
    "cd pushd popd chdir set-location sl push-location pop-location "
    "echo write-output write-host true : pwd"
)
_FILTERS = (
    "head cut tr nl column rev tac cat paste fold more less select-object select sort-object "
    "measure-object measure group-object group format-table ft format-list fl format-wide "
    "out-string out-host get-unique resolve-path split-path"
)
_DESCRIBERS = "wc stat du file basename dirname realpath"
_SETTING = re.compile(
    r"(LANG|LC_[A-Z]+|TZ|TERM|NO_COLOR|GREP_COLORS?|COLUMNS)=.*|(GIT_)?PAGER=(cat)?"
)
# Programs that only run the command which follows their own words.
_WRAPPERS = {
    "env": _SETTING,
    "command": re.compile("--"),
    "time": re.compile("--"),
    "nice": re.compile(r"-n|-?\d+"),
    "timeout": re.compile(r"-k|-s|KILL|TERM|[\d.]+[smh]?"),
}
_NOT_SEARCHING = "--help --version --type-list --generate --quiet"
_SED_ADDRESS = r"(?:\d+|\$|/(?:\\.|[^/\\])*/I?)"
_SED_SCRIPT = re.compile(
    rf"(?:\s*(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?!?)?"
    r"(?:[pdq]|s([^\w\s\\])(?:(?:\\.|(?!\1)[^\\\n])*+\1){2}[gIip\d]*)\s*(?:;|$))+"
)
_AWK_ACTS = re.compile(r"system|getline|@|(?<!\|)\|(?!\|)|print[^;}]*>")
_PROPERTY_TEST = re.compile(r"""\{\s*(\$_|["'])[^();=&|<>\n]*\}""")


def role_of(pipeline: list[list[str]]) -> ProgramRole:
    """What a whole pipeline does. A filter on another program's output is that program's work."""
    role = _role(pipeline[0])
    for stage in pipeline[1:]:
        feeds_names = _name(stage[0]) in ("xargs", "select-string", "sls")
        following = _role(stage)
        if role not in _SEARCHES or following in (ProgramRole.OTHER, ProgramRole.NEUTRAL):
            return ProgramRole.OTHER
        role = (
            following
            if feeds_names and role is ProgramRole.FILES and following in _SEARCHES
            else role
        )
    return role if role in (*_SEARCHES, ProgramRole.NEUTRAL) else ProgramRole.OTHER


def _name(word: str) -> str:
    folder, _, name = word.replace("\\", "/").rpartition("/")
    # A project's own ./grep could be anything.
    is_installed = not folder or re.fullmatch(
        r"([/~$]|[A-Za-z]:).*\b(s?bin|system32)", folder, re.IGNORECASE
    )
    return name.lower().removesuffix(".exe") if is_installed else ""


def program_in(words: list[str]) -> tuple[str, list[str]]:
    """The name and arguments of the program that does the work, past any such as `timeout 5`."""
    name, arguments = _name(words[0]) if words else "", words[1:]
    if own := _WRAPPERS.get(name):
        return program_in(list(dropwhile(own.fullmatch, arguments)))
    return name, arguments


def script_in(name: str, arguments: list[str]) -> Pipelines | None:
    """What the program is told to run, if it is a shell."""
    return _SHELLS[name](arguments) if name in _SHELLS else None


def _role(words: list[str]) -> ProgramRole:
    name, arguments = program_in(words)
    if name in _SHELLS:
        return role_of_script(script_in(name, arguments))
    if name in _JUDGES:
        return _JUDGES[name](arguments)
    if _has_block(arguments):
        return ProgramRole.OTHER
    plain = (
        (_NEUTRAL, ProgramRole.NEUTRAL),
        (_FILTERS, ProgramRole.FILTER),
        (_DESCRIBERS, ProgramRole.DESCRIBES),
    )
    return next((role for names, role in plain if name in names.split()), ProgramRole.OTHER)


def _has_block(arguments: list[str]) -> bool:
    return any(
        word.startswith("{") and word != "{}" and not _PROPERTY_TEST.fullmatch(word)
        for word in arguments
    )


def _has(arguments: list[str], short: str = "", long: str = "", valued: str = "") -> bool:
    """Whether an option is given. `valued` are the short ones that take the next word."""
    is_value = False
    for word in takewhile(lambda arg: arg != "--", arguments):
        name = word.partition("=")[0]
        if is_value:
            is_value = False
        elif word.startswith("--"):
            # Most programs take any start of a long option's name.
            if any(
                option == name or (option.startswith(name) and option not in _WHOLE_ONLY)
                for option in long.split()
            ):
                return True
        elif word.startswith("-"):
            letters = "".join(takewhile(lambda letter: letter not in valued, word[1:]))
            if set(word[1 : len(letters) + 2]) & set(short):
                return True
            is_value = len(letters) == len(word) - 2
    return False


_WHOLE_ONLY = ("--type-list", "--files", "--files-with-matches", "--files-without-match")


def _grep(
    refused_short: str, refused_long: str, valued: str, names: str = "lLc"
) -> Callable[[list[str]], ProgramRole]:
    def parse_search(arguments: list[str]) -> ProgramRole:
        if not arguments or _has(
            arguments, refused_short, f"{_NOT_SEARCHING} {refused_long}", valued
        ):
            return ProgramRole.OTHER
        long = "--files --files-with-matches --files-without-match --count --name-only"
        return ProgramRole.FILES if _has(arguments, names, long, valued) else ProgramRole.MATCHES

    return parse_search


def _git(arguments: list[str]) -> ProgramRole:
    while arguments[:1] in (["-C"], ["--no-pager"], ["-P"]):
        arguments = arguments[2 if arguments[0] == "-C" else 1 :]
    grep = _grep("Oq", "--open-files-in-pager", "efABCm")
    return grep(arguments[1:]) if arguments[:1] == ["grep"] else ProgramRole.OTHER


def _on_each_file(command: list[str]) -> ProgramRole:
    role = _role(command)
    if command and _name(command[0]) in ("ls", "echo"):
        return ProgramRole.FILES
    # A shell would run a file's name as code, and `cat` is reading, not searching.
    if role is ProgramRole.DESCRIBES or (
        role in _SEARCHES and program_in(command)[0] not in _SHELLS
    ):
        return ProgramRole.MATCHES if role is ProgramRole.MATCHES else ProgramRole.FILES
    return ProgramRole.OTHER


def _find(arguments: list[str]) -> ProgramRole:
    role, words = ProgramRole.FILES, iter(arguments)
    for word in words:
        if word in ("-exec", "-execdir"):
            role = _on_each_file(list(takewhile(lambda word: word not in (";", "+"), words)))
        acts = word.startswith(("-delete", "-ok", "-fprint", "-fls", "--help", "--version"))
        if role is ProgramRole.OTHER or acts:
            return ProgramRole.OTHER
    return role


def _fd(arguments: list[str]) -> ProgramRole:
    own = list(
        takewhile(lambda word: word not in ("-x", "-X", "--exec", "--exec-batch"), arguments)
    )
    command = arguments[len(own) + 1 :]
    if _has(own, "xXhV", f"--exec --exec-batch {_NOT_SEARCHING}", "etEdSc") or ";" in command:
        return ProgramRole.OTHER
    return _on_each_file(command) if len(own) < len(arguments) else ProgramRole.FILES


def run_by_xargs(arguments: list[str]) -> list[str]:
    while arguments and arguments[0].startswith("-"):
        if not re.fullmatch(
            r"-[0rtx]*([InLPsd].*)?|--(null|no-run-if-empty|[a-z-]+=.*)", arguments[0]
        ):
            return []
        arguments = arguments[2 if re.fullmatch(r"-[0rtx]*[InLPsd]", arguments[0]) else 1 :]
    return arguments


def _listing(arguments: list[str]) -> ProgramRole:
    """`ls` and `dir`, of any shell."""
    deep = _has(arguments, "R", "--recursive", "Iw") or any(
        re.fullmatch(r"(/\w)*/s(/\w)*|-(recurse|filter|include)", word, re.IGNORECASE)
        for word in arguments
    )
    return ProgramRole.FILES if deep and not _has_block(arguments) else ProgramRole.OTHER


def _child_items(arguments: list[str]) -> ProgramRole:
    deep = any(
        re.match(r"-(r$|rec|filter|include|depth|s$)", word, re.IGNORECASE) for word in arguments
    )
    return ProgramRole.FILES if deep and not _has_block(arguments) else ProgramRole.OTHER


def _select_string(arguments: list[str]) -> ProgramRole:
    quiet = any(word.lower() in ("-quiet", "/?") for word in arguments)
    return (
        ProgramRole.OTHER
        if quiet or not arguments or _has_block(arguments)
        else ProgramRole.MATCHES
    )


def _each_object(arguments: list[str]) -> ProgramRole:
    """`ForEach-Object Delete` calls a method, so only a block that reads properties will do."""
    reads = len(arguments) == 1 and (
        _PROPERTY_TEST.fullmatch(arguments[0])
        or arguments[0] in ("FullName", "Name", "Path", "Line")
    )
    return ProgramRole.FILTER if reads else ProgramRole.OTHER


def _where(arguments: list[str]) -> ProgramRole:
    if arguments and arguments[0].lower() == "/r":
        return ProgramRole.FILES  # cmd's own
    return ProgramRole.OTHER if _has_block(arguments) else ProgramRole.FILTER


def _sed(arguments: list[str]) -> ProgramRole:
    scripts = [word for word in arguments if not re.fullmatch(r"-[nErzu]*e?", word)]
    return _unless(not all(map(_SED_SCRIPT.fullmatch, scripts)), ProgramRole.FILTER)


def _awk(arguments: list[str]) -> ProgramRole:
    options = (
        word for word in arguments if word.startswith("-") and not word.startswith(("-F", "-v"))
    )
    return _unless(
        any(options)
        or any(_AWK_ACTS.search(word) for word in arguments if not word.startswith("-F")),
        ProgramRole.FILTER,
    )


def _sort(arguments: list[str]) -> ProgramRole:
    writes = _has(arguments, "o", "--output --compress-program", "ktST") or "/o" in map(
        str.lower, arguments
    )
    return _unless(writes or _has_block(arguments), ProgramRole.FILTER)


def _unless(is_ruled_out: object, role: ProgramRole) -> ProgramRole:
    return ProgramRole.OTHER if is_ruled_out else role


def role_of_script(pipelines: Pipelines | None) -> ProgramRole:
    roles = {role_of(pipeline) for pipeline in pipelines or ()} - {ProgramRole.NEUTRAL}
    if not roles or ProgramRole.OTHER in roles:
        return ProgramRole.OTHER
    return ProgramRole.FILES if ProgramRole.FILES in roles else ProgramRole.MATCHES


def _posix_shell(arguments: list[str]) -> Pipelines | None:
    from .bash import pipelines  # noqa: PLC0415 - a script holds commands, and a command a script

    options, script = arguments[:-1], arguments[-1:]
    runs = options and re.fullmatch(r"(-[leu]+ )*-[leu]*c[leu]*", " ".join(options))
    return pipelines(script[0]) if runs else None


def _windows_shell(arguments: list[str]) -> Pipelines | None:
    own = r"-(noprofile|nop|noninteractive|nologo|executionpolicy)|bypass|/[dsq]"
    rest = arguments[
        len(list(takewhile(lambda word: re.fullmatch(own, word, re.IGNORECASE), arguments))) :
    ]
    if not rest or rest[0].lower() not in ("-command", "-c", "/c", "//c"):
        return None
    return windows.pipelines(" ".join(rest[1:]), surely_windows=True)


_SHELLS: dict[str, Callable[[list[str]], Pipelines | None]] = dict.fromkeys(
    ("sh", "bash", "zsh", "dash"), _posix_shell
)
_SHELLS |= dict.fromkeys(("cmd", "powershell", "pwsh"), _windows_shell)
_BY_NAMES: dict[str, Callable[[list[str]], ProgramRole]] = {
    "grep egrep fgrep zgrep ggrep": _grep("qV", "--silent", "efABCmdD"),
    "rg ripgrep": _grep("qVh", "--pre --hostname-bin", "efABCmgtTrjMEd", names="lc"),
    "ag": _grep("h", "--pager --list-file-types", "ABCGmp", names="lLcg"),
    "ack ack-grep": _grep("", "--pager --output --ackrc --man --help-types", "ABCm", names="lLcfg"),
    "git": _git,
    "find gfind": _find,
    "fd fdfind": _fd,
    "tree": lambda args: _unless(_has(args, "oR", "--help --version", "LIP"), ProgramRole.FILES),
    "locate plocate": lambda args: _unless(
        not args or _has(args, "hV", _NOT_SEARCHING), ProgramRole.FILES
    ),
    "ls dir": _listing,
    "get-childitem gci": _child_items,
    "select-string sls findstr": _select_string,
    "where-object where ?": _where,
    "foreach-object %": _each_object,
    "xargs": lambda args: _on_each_file(run_by_xargs(args)),
    "printf": lambda args: _unless(_has(args[:1], "v"), ProgramRole.NEUTRAL),
    "sed": _sed,
    "awk gawk": _awk,
    "sort": _sort,
    "tail": lambda args: _unless(_has(args, "fF", "--follow", "nc"), ProgramRole.FILTER),
    "uniq": lambda args: _unless(
        any(not word.startswith("-") for word in args), ProgramRole.FILTER
    ),
}
_JUDGES = {
    name: parse_search for names, parse_search in _BY_NAMES.items() for name in names.split()
}
