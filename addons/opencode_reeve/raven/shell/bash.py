"""A bash command as plain pipelines of words, if it is no more than that."""

import re
import shlex
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from .programs import UNKNOWN_PATH, Pipelines, ProgramRole, role_of

_JOINS = frozenset(("&&", "||", ";", "comment", "(", ")", "{", "}"))
_SEQUENCES = ("program", "list", "subshell", "compound_statement")
_HARMLESS_REDIRECT = re.compile(
    r"(\d?|&)>>? ?(/dev/null|nul|\$null)|2>&1|< ?[\w./-]+", re.IGNORECASE
)
_VARIABLE = re.compile(r"\$(\w+|\{\w+\})")
_OPTIONS_IN_BRACES = re.compile(r"-[^={]*\{.*,|\{(.*,)?-")
_PLACES = ("$HOME", "${HOME}", "$PWD", "${PWD}")
_SAYS_A_PLACE = (["pwd"], ["git", "rev-parse", "--show-toplevel"], ["git", "ls-files"])


class _MoreThanWordsError(Exception):
    pass


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def pipelines(command: str) -> Pipelines | None:
    root = Parser(_language()).parse(command.encode(errors="replace")).root_node
    try:
        return None if root.has_error else _sequence(root)
    except (_MoreThanWordsError, ValueError):
        return None


def _sequence(node: Node) -> Pipelines:
    if node.type in _SEQUENCES:
        return [
            pipeline
            for child in node.children
            if child.type not in _JOINS
            for pipeline in _sequence(child)
        ]
    if node.type == "command":
        return [[_words(node)]]
    if node.type == "redirected_statement":
        body, *redirects = node.children
        *before, (*stages, last) = _sequence(body)
        return [*before, [*stages, last + [word for each in redirects for word in _redirect(each)]]]
    if node.type == "pipeline":
        # The grammar hangs a pipe on all of `a && b`, where the shell gives it to `b`.
        first, *others = (
            _sequence(child) for child in node.named_children if child.type != "comment"
        )
        for other in others:
            first = [*first[:-1], first[-1] + other[0], *other[1:]]
        return first
    raise _MoreThanWordsError


def _words(command: Node) -> list[str]:
    words = []
    for child in command.children:
        if child.type == "file_redirect":
            words += _redirect(child)
        elif child.type == "variable_assignment":
            words += ["env"] * (not words) + [_plain(_text(child))]
        else:
            words.append(_word(child))
    if not words:
        raise _MoreThanWordsError
    return words


def _redirect(node: Node) -> list[str]:
    """The command's own words that follow a harmless redirect, which the grammar counts to it."""
    targets = node.children_by_field_name("destination")
    own = (node.text or b"")[: targets[0].end_byte - node.start_byte] if targets else b""
    if node.type != "file_redirect" or not _HARMLESS_REDIRECT.fullmatch(own.decode()):
        raise _MoreThanWordsError
    return list(map(_word, targets[1:]))


def _word(node: Node) -> str:
    text, pending = _text(node), [node]
    if _OPTIONS_IN_BRACES.match(text):
        raise _MoreThanWordsError
    while pending:
        inner = pending.pop()
        if inner.type == "command_substitution":
            _check_substitution(inner)
            text = text.replace(_text(inner), UNKNOWN_PATH)
        elif inner.type in ("simple_expansion", "expansion"):
            # A bare variable could hold any option. One that starts a path cannot.
            name = _text(inner).strip()
            starts_path = re.search(re.escape(name) + '"?/', _text(node))
            if not _VARIABLE.fullmatch(name) or not (starts_path or name in _PLACES):
                raise _MoreThanWordsError
        elif inner.type.endswith(("_substitution", "_expansion", "_redirect", "subshell")) or (
            inner.type != "raw_string" and not inner.named_child_count and _hides_code(inner)
        ):
            raise _MoreThanWordsError
        else:
            pending += inner.named_children
    return _unquoted(text)


def _hides_code(leaf: Node) -> bool:
    return re.search(r"`|\$\(", re.sub(r"\\.", "", _text(leaf))) is not None


def _check_substitution(node: Node) -> None:
    for pipeline in (pipeline for child in node.named_children for pipeline in _sequence(child)):
        says_place = len(pipeline) == 1 and any(
            pipeline[0][: len(words)] == words for words in _SAYS_A_PLACE
        )
        if not says_place and role_of(pipeline) is not ProgramRole.FILES:
            raise _MoreThanWordsError


def _plain(text: str) -> str:
    if re.search(r"[`$(]", text):
        raise _MoreThanWordsError
    return _unquoted(text)


def _unquoted(text: str) -> str:
    # A Windows path keeps its backslashes, which bash would drop.
    return text if re.fullmatch(r"[\w.:-]+(\\[\w.*-]+)+", text) else " ".join(shlex.split(text))


def _text(node: Node) -> str:
    return (node.text or b"").decode()
