"""Splits a bash command into pipelines of words. None if it holds anything more."""

import re
import shlex

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .programs import UNKNOWN_PATH, role_of_pipeline
from .windows import Pipelines

_BASH = Language(tree_sitter_bash.language())
_JOINS = frozenset(("&&", "||", ";", "comment", "(", ")", "{", "}"))
_SEQUENCES = ("program", "list", "subshell", "compound_statement")
_HARMLESS_REDIRECT = re.compile(
    r"(\d?|&)>>? ?(/dev/null|nul|\$null)|2>&1|< ?[\w./-]+", re.IGNORECASE
)
_VARIABLE = re.compile(r"\$(\w+|\{\w+\})")
_OPTIONS_IN_BRACES = re.compile(r"-[^={]*\{.*,|\{(.*,)?-")
_PATH_VARIABLES = ("$HOME", "${HOME}", "$PWD", "${PWD}")
_PRINT_PATHS = (["pwd"], ["git", "rev-parse", "--show-toplevel"], ["git", "ls-files"])


class _UnsupportedError(Exception):
    """The command uses syntax that could run or write something."""


def pipelines(command: str) -> Pipelines | None:
    root = Parser(_BASH).parse(command.encode(errors="replace")).root_node
    try:
        return None if root.has_error else _sequence(root)
    except (_UnsupportedError, ValueError, IndexError):  # IndexError: a pipe to or from `{ }`
        return None


def _sequence(node: Node) -> Pipelines:
    if node.type in _SEQUENCES:
        children = (child for child in node.children if child.type not in _JOINS)
        return [pipeline for child in children for pipeline in _sequence(child)]
    if node.type == "command":
        return [[_words(node)]]
    if node.type == "redirected_statement":
        body, *redirects = node.children
        *before, (*stages, last) = _sequence(body)
        return [*before, [*stages, last + [word for each in redirects for word in _redirect(each)]]]
    if node.type == "pipeline":
        # The grammar attaches a pipe to all of `a && b`, but the shell attaches it to `b`.
        first, *others = (_sequence(part) for part in node.named_children if part.type != "comment")
        for other in others:
            first = [*first[:-1], first[-1] + other[0], *other[1:]]
        return first
    raise _UnsupportedError


def _words(command: Node) -> list[str]:
    words = []
    for child in command.children:
        if child.type == "file_redirect":
            words += _redirect(child)
        elif child.type == "variable_assignment":
            if re.search(r"[`$(]", _text(child)):
                raise _UnsupportedError
            words += ["env"] * (not words) + [_unquoted(_text(child))]
        else:
            words.append(_word(child))
    if not words:
        raise _UnsupportedError
    return words


def _redirect(node: Node) -> list[str]:
    """The arguments after a harmless redirect, which the grammar treats as part of it."""
    targets = node.children_by_field_name("destination")
    own = (node.text or b"")[: targets[0].end_byte - node.start_byte] if targets else b""
    if node.type != "file_redirect" or not _HARMLESS_REDIRECT.fullmatch(own.decode()):
        raise _UnsupportedError
    return list(map(_word, targets[1:]))


def _word(node: Node) -> str:
    text, pending = _text(node), [node]
    if _OPTIONS_IN_BRACES.match(text):
        raise _UnsupportedError
    while pending:
        inner = pending.pop()
        if inner.type == "command_substitution":
            _check_substitution(inner)
            text = text.replace(_text(inner), UNKNOWN_PATH)
        elif inner.type in ("simple_expansion", "expansion"):
            # A bare variable could hold any option. One that starts a path cannot.
            name = _text(inner).strip()
            starts_path = re.search(re.escape(name) + '"?/', _text(node))
            if not _VARIABLE.fullmatch(name) or not (starts_path or name in _PATH_VARIABLES):
                raise _UnsupportedError
        elif inner.type.endswith(("_substitution", "_expansion", "_redirect", "subshell")) or (
            inner.type != "raw_string" and not inner.named_child_count and _hides_code(inner)
        ):
            raise _UnsupportedError
        else:
            pending += inner.named_children
    return _unquoted(text)


def _hides_code(leaf: Node) -> bool:
    return re.search(r"`|\$\(", re.sub(r"\\.", "", _text(leaf))) is not None


def _check_substitution(node: Node) -> None:
    for pipeline in (pipeline for child in node.named_children for pipeline in _sequence(child)):
        prints_paths = any(pipeline[0][: len(words)] == words for words in _PRINT_PATHS)
        if not (prints_paths and len(pipeline) == 1) and role_of_pipeline(pipeline) != "files":
            raise _UnsupportedError


def _unquoted(text: str) -> str:
    # A Windows path keeps its backslashes, which bash would drop.
    return text if re.fullmatch(r"[\w.:-]+(\\[\w.*-]+)+", text) else " ".join(shlex.split(text))


def _text(node: Node) -> str:
    return (node.text or b"").decode()
