"""The allow-list: the programs that a search may use, and the options that rule each one out."""

import re
from collections.abc import Callable, Iterable
from itertools import dropwhile, takewhile
from typing import Literal

from . import windows
from .windows import Pipelines

# What a program does with the arguments that it is given. None means that it is not allowed.
type Role = Literal[
    "matches",  # searches for lines
    "files",  # searches for names
    "filter",  # reshapes its input
    "describe",  # prints facts about the files that it is given
    "neutral",  # neither searches nor changes a file, like `cd` and `echo`
    None,
]
type _Classifier = Callable[[list[str]], Role]  # takes a program's arguments

UNKNOWN_PATH = "/unknown"  # stands for the output of a command substitution

_SEARCHES = ("matches", "files")
_SETTING = re.compile(
    r"(LANG|LC_[A-Z]+|TZ|TERM|NO_COLOR|GREP_COLORS?|COLUMNS)=.*|(GIT_)?PAGER=(cat)?"
)
# Programs that only run another command, and the arguments of their own that may come before it.
_WRAPPERS = {
    "env": _SETTING,
    "command": re.compile("--"),
    "time": re.compile("--"),
    "nice": re.compile(r"-n|-?\d+"),
    "timeout": re.compile(r"-k|-s|KILL|TERM|[\d.]+[smh]?"),
}
_SYSTEM_FOLDER = re.compile(r"([/~$]|[A-Za-z]:).*\b(s?bin|system32)", re.IGNORECASE)
_NO_SEARCH = "--help --version --type-list --generate --quiet"
_NOT_ABBREVIATED = ("--type-list", "--files", "--files-with-matches", "--files-without-match")
_FIND_REFUSED = ("-delete", "-ok", "-fprint", "-fls", "--help", "--version")
_XARGS_OPTION = re.compile(r"-[0rtx]*([InLPsd].*)?|--(null|no-run-if-empty|[a-z-]+=.*)")
_SED_ADDRESS = r"(?:\d+|\$|/(?:\\.|[^/\\])*/I?)"
_SED_SCRIPT = re.compile(
    rf"(?:\s*(?:{_SED_ADDRESS}(?:,{_SED_ADDRESS})?!?)?"
    r"(?:[pdq]|s([^\w\s\\])(?:(?:\\.|(?!\1)[^\\\n])*+\1){2}[gIip\d]*)\s*(?:;|$))+"
)
_AWK_SIDE_EFFECT = re.compile(r"system|getline|@|(?<!\|)\|(?!\|)|print[^;}]*>")
_PROPERTY_TEST = re.compile(r"""\{\s*(\$_|["'])[^();=&|<>\n]*\}""")
_WINDOWS_SHELL_OPTION = re.compile(
    r"-(noprofile|nop|noninteractive|nologo|executionpolicy)|bypass|/[dsq]", re.IGNORECASE
)


def role_of_script(pipelines: Pipelines | None) -> Role:
    roles = {role_of_pipeline(pipeline) for pipeline in pipelines or ()} - {"neutral"}
    if not roles or None in roles:
        return None
    return "files" if "files" in roles else "matches"


def role_of_pipeline(pipeline: list[list[str]]) -> Role:
    """The first program decides: grep on another program's output is not a search."""
    role = _role(pipeline[0])
    for stage in pipeline[1:]:
        following = _role(stage)
        if role not in _SEARCHES or following in (None, "neutral"):
            return None
        takes_names = _name(stage[0]) in ("xargs", "select-string", "sls")
        if takes_names and role == "files" and following in _SEARCHES:
            role = following
    return role if role in (*_SEARCHES, "neutral") else None


def program_in(words: list[str]) -> tuple[str, list[str]]:
    """The name and arguments of the program that does the work, past wrappers like `timeout 5`."""
    name, arguments = _name(words[0]) if words else "", words[1:]
    if own := _WRAPPERS.get(name):
        return program_in(list(dropwhile(own.fullmatch, arguments)))
    return name, arguments


def script_in(name: str, arguments: list[str]) -> Pipelines | None:
    """What the program is told to run, if it is a shell."""
    return _SHELLS[name](arguments) if name in _SHELLS else None


def run_by_xargs(arguments: list[str]) -> list[str]:
    while arguments and arguments[0].startswith("-"):
        if not _XARGS_OPTION.fullmatch(arguments[0]):
            return []
        arguments = arguments[2 if re.fullmatch(r"-[0rtx]*[InLPsd]", arguments[0]) else 1 :]
    return arguments


def words_before(ends: tuple[str, ...], words: Iterable[str]) -> list[str]:
    return list(takewhile(lambda word: word not in ends, words))


def _name(word: str) -> str:
    folder, _, name = word.replace("\\", "/").rpartition("/")
    is_installed = not folder or _SYSTEM_FOLDER.fullmatch(folder)  # ./grep could be anything
    return name.lower().removesuffix(".exe") if is_installed else ""


def _role(words: list[str]) -> Role:
    name, arguments = program_in(words)
    if name in _SHELLS:
        return role_of_script(script_in(name, arguments))
    return _CLASSIFIERS[name](arguments) if name in _CLASSIFIERS else None


def _has_script_block(arguments: list[str]) -> bool:
    """Whether PowerShell would run an argument as code that does more than test properties."""
    blocks = (word for word in arguments if word.startswith("{") and word != "{}")
    return not all(map(_PROPERTY_TEST.fullmatch, blocks))


def _has(arguments: list[str], short: str = "", long: str = "", valued: str = "") -> bool:
    """Whether one of these options is given. `valued` are the short ones that take a value."""
    is_value = False
    for word in words_before(("--",), arguments):
        if is_value:
            is_value = False
        elif word.startswith("--"):
            # Most programs accept any prefix of a long option.
            name = word.partition("=")[0]
            meant = {option for option in long.split() if option.startswith(name)}
            if name in meant or meant.difference(_NOT_ABBREVIATED):
                return True
        elif word.startswith("-"):
            letters = "".join(takewhile(lambda letter: letter not in valued, word[1:]))
            if set(word[1 : len(letters) + 2]) & set(short):
                return True
            is_value = len(letters) == len(word) - 2
    return False


def _plain(role: Role) -> _Classifier:
    """For a program that has this role whatever its options."""
    return lambda arguments: None if _has_script_block(arguments) else role


def _grep(refused_short: str, refused_long: str, valued: str, listing: str = "lLc") -> _Classifier:
    """For a program like grep. `listing` are the short options that make it print only names."""

    def classify(arguments: list[str]) -> Role:
        refused = f"{_NO_SEARCH} {refused_long}"
        if not arguments or _has(arguments, refused_short, refused, valued):
            return None
        long = "--files --files-with-matches --files-without-match --count --name-only"
        return "files" if _has(arguments, listing, long, valued) else "matches"

    return classify


def _git(arguments: list[str]) -> Role:
    while arguments[:1] in (["-C"], ["--no-pager"], ["-P"]):
        arguments = arguments[2 if arguments[0] == "-C" else 1 :]
    grep = _grep("Oq", "--open-files-in-pager", "efABCm")
    return grep(arguments[1:]) if arguments[:1] == ["grep"] else None


def _on_each_file(command: list[str]) -> Role:
    role = _role(command)
    if role == "describe" or (command and _name(command[0]) in ("ls", "echo")):
        return "files"
    # A shell would run a file's name as code, and `cat` is reading, not searching.
    return role if role in _SEARCHES and program_in(command)[0] not in _SHELLS else None


def _find(arguments: list[str]) -> Role:
    role: Role = "files"
    for word in (words := iter(arguments)):
        if word in ("-exec", "-execdir"):
            role = _on_each_file(words_before((";", "+"), words))
        if not role or word.startswith(_FIND_REFUSED):
            return None
    return role


def _fd(arguments: list[str]) -> Role:
    own = words_before(("-x", "-X", "--exec", "--exec-batch"), arguments)
    command = arguments[len(own) + 1 :]
    if _has(own, "xXhV", f"--exec --exec-batch {_NO_SEARCH}", "etEdSc") or ";" in command:
        return None
    return _on_each_file(command) if len(own) < len(arguments) else "files"


def _ls(arguments: list[str]) -> Role:
    """`ls` and `dir`, of any shell."""
    deep = _has(arguments, "R", "--recursive", "Iw") or any(
        re.fullmatch(r"(?i)(/\w)*/s(/\w)*|-(recurse|filter|include)", word) for word in arguments
    )
    return "files" if deep and not _has_script_block(arguments) else None


def _get_child_item(arguments: list[str]) -> Role:
    deep = any(re.match(r"(?i)-(r$|rec|filter|include|depth|s$)", word) for word in arguments)
    return "files" if deep and not _has_script_block(arguments) else None


def _select_string(arguments: list[str]) -> Role:
    quiet = any(word.lower() in ("-quiet", "/?") for word in arguments)
    return None if quiet or not arguments or _has_script_block(arguments) else "matches"


def _for_each_object(arguments: list[str]) -> Role:
    """`ForEach-Object Delete` calls a method, so only reading a property is allowed."""
    only = arguments[0] if len(arguments) == 1 else ""
    reads = _PROPERTY_TEST.fullmatch(only) or only in ("FullName", "Name", "Path", "Line")
    return "filter" if reads else None


def _where(arguments: list[str]) -> Role:
    if arguments and arguments[0].lower() == "/r":
        return "files"  # cmd's `where`, not PowerShell's
    return None if _has_script_block(arguments) else "filter"


def _sed(arguments: list[str]) -> Role:
    scripts = [word for word in arguments if not re.fullmatch(r"-[nErzu]*e?", word)]
    return "filter" if all(map(_SED_SCRIPT.fullmatch, scripts)) else None


def _awk(arguments: list[str]) -> Role:
    words = [word for word in arguments if not word.startswith("-F")]
    has_option = any(word.startswith("-") and not word.startswith("-v") for word in words)
    return None if has_option or any(map(_AWK_SIDE_EFFECT.search, words)) else "filter"


def _sort(arguments: list[str]) -> Role:
    writes = _has(arguments, "o", "--output --compress-program", "ktST")
    writes_in_cmd = "/o" in map(str.lower, arguments)
    return None if writes or writes_in_cmd or _has_script_block(arguments) else "filter"


def _posix_shell(arguments: list[str]) -> Pipelines | None:
    from .bash import pipelines  # noqa: PLC0415 - a script holds commands, and a command a script

    runs_last_argument = re.fullmatch(r"(-[leu]+ )*-[leu]*c[leu]*", " ".join(arguments[:-1]))
    return pipelines(arguments[-1]) if runs_last_argument else None


def _windows_shell(arguments: list[str]) -> Pipelines | None:
    rest = list(dropwhile(_WINDOWS_SHELL_OPTION.fullmatch, arguments))
    if not rest or rest[0].lower() not in ("-command", "-c", "/c", "//c"):
        return None
    return windows.pipelines(" ".join(rest[1:]), surely_windows=True)


_SHELLS = {
    **dict.fromkeys(("sh", "bash", "zsh", "dash"), _posix_shell),
    **dict.fromkeys(("cmd", "powershell", "pwsh"), _windows_shell),
}
_BY_NAMES: dict[str, _Classifier] = {
    "grep egrep fgrep zgrep ggrep": _grep("qV", "--silent", "efABCmdD"),
    "rg ripgrep": _grep("qVh", "--pre --hostname-bin", "efABCmgtTrjMEd", listing="lc"),
    "ag": _grep("h", "--pager --list-file-types", "ABCGmp", listing="lLcg"),
    "ack ack-grep": _grep("", "--pager --output --ackrc --man --help-types", "ABCm", "lLcfg"),
    "git": _git,
    "find gfind": _find,
    "fd fdfind": _fd,
    "tree": lambda args: None if _has(args, "oR", "--help --version", "LIP") else "files",
    "locate plocate": lambda args: None if not args or _has(args, "hV", _NO_SEARCH) else "files",
    "ls dir": _ls,
    "get-childitem gci": _get_child_item,
    "select-string sls findstr": _select_string,
    "where-object where ?": _where,
    "foreach-object %": _for_each_object,
    "xargs": lambda args: _on_each_file(run_by_xargs(args)),
    "sed": _sed,
    "awk gawk": _awk,
    "sort": _sort,
    "tail": lambda args: None if _has(args, "fF", "--follow", "nc") else "filter",
    "uniq": lambda args: "filter" if all(word.startswith("-") for word in args) else None,
    "head cut tr nl column rev tac cat paste fold more less": _plain("filter"),
    "select-object select sort-object measure-object measure group-object group": _plain("filter"),
    "format-table ft format-list fl format-wide out-string out-host": _plain("filter"),
    "get-unique resolve-path split-path": _plain("filter"),
    "wc stat du file basename dirname realpath": _plain("describe"),
    "cd pushd popd chdir set-location sl push-location pop-location": _plain("neutral"),
    "echo write-output write-host true : pwd": _plain("neutral"),
    "printf": lambda args: None if _has(args[:1], "v") else "neutral",
}
_CLASSIFIERS = {name: classify for names, classify in _BY_NAMES.items() for name in names.split()}
