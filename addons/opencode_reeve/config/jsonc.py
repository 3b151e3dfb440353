"""Parses JSON with comments and trailing commas, and finds where each key is in the text."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import json5

from .problem import ReeveError

# The largest configs that people keep are some tens of KB.
MAX_BYTES = 1 << 20

type KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*.*?\*/)
      | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | [{}\[\]:,] | [^\s{}\[\]:,"'/]+ | /\*.* | \S""",
    re.DOTALL | re.VERBOSE,
)
_SYNTAX_ERROR = re.compile(r"<string>:(\d+) (.*)", re.DOTALL)


class ConfigError(ReeveError):
    """A file that cannot be used. The message gives its name, the line and the cause."""


@dataclass(frozen=True)
class Document:
    """A file's text and parsed value."""

    path: Path
    text: str = ""
    value: Any = None

    def where(self, keys: KeyPath) -> str:
        """`file:line` of a value, or of the nearest one around it that the file has."""
        lines = dict(lines_of_values(self.text))
        while keys and keys not in lines:
            keys = keys[:-1]
        return f"{self.path}:{lines.get(keys, 1)}"

    def about(self, keys: KeyPath, message: str) -> str:
        name = ".".join(map(str, keys))
        return (
            f"{self.where(keys)}: {name}: {message}" if name else f"{self.where(keys)}: {message}"
        )

    def repeated_key(self) -> str | None:
        """An error message if an object has a key twice, since JSON keeps only one value."""
        first_lines: dict[KeyPath, int] = {}
        for keys, line in lines_of_values(self.text):
            if keys in first_lines and not is_comment_key(keys[-1]):
                return self.about(keys, f"is set twice, also on line {first_lines[keys]}")
            first_lines[keys] = line
        return None


def is_comment_key(key: object) -> bool:
    return isinstance(key, str) and key.startswith(("//", "$"))


def read_text(path: Path) -> str:
    """A config file's text, or an empty string if there is no such file."""
    return exact_text(path).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def exact_text(path: Path) -> str:
    """The text with its BOM and line ends, for editing."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(
                f"{path}: is larger than {MAX_BYTES >> 20} MB, the limit for a config"
            )
        return path.read_bytes().decode()
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}:{line}: is not UTF-8 text; save the file as UTF-8") from error
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from error


def read(path: Path) -> Document:
    return parse(read_text(path), path)


def parse(text: str, path: Path) -> Document:
    text = text.removeprefix("\ufeff")
    tokens = [token[0] for token in _TOKEN.finditer(text) if not token["comment"]]
    # json5 reads only 100 KB a second, so try the standard parser first.
    with suppress(ValueError, RecursionError):
        return Document(path, text, json.loads(_without_trailing_commas(tokens) or "{}"))
    try:
        return Document(path, text, json5.loads(text))
    except RecursionError:
        raise ConfigError(f"{path}: is nested too deeply") from None
    except ValueError as error:
        found = _SYNTAX_ERROR.match(str(error))
        line, cause = found.groups() if found else (1, error)
        hint = "a comma, quote or bracket may be missing or out of place here or just before"
        raise ConfigError(f"{path}:{line}: {cause}; {hint}") from error


def _without_trailing_commas(tokens: list[str]) -> str:
    neighbours = zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False)
    return " ".join(
        token
        for before, token, after in neighbours
        if not (token == "," and after in ("}", "]") and before not in ("{", "["))
    )


@dataclass
class Span:
    """Where one value is in a text."""

    keys: KeyPath
    start: int  # of its key, if it has one
    value_start: int
    end: int = 0
    comma_end: int | None = None  # of the comma that follows it


def spans(text: str) -> list[Span]:
    """Each value of a text that parses, in order."""
    found: list[Span] = []
    open_spans: list[Span] = []
    keys: list[str | int] = []  # for each open object its current key, for each list its index
    wants_key, key_start, last = False, 0, None
    for match in _TOKEN.finditer(text):
        token = match[0]
        if match["comment"] or token in (":", "\ufeff"):
            continue
        if token in ("}", "]"):
            keys.pop()
            last, wants_key = open_spans.pop(), False
            last.end = match.end()
        elif token == "," and last:
            last.comma_end, wants_key = match.end(), isinstance(keys[-1], str)
            if isinstance(keys[-1], int):
                keys[-1] += 1
        elif wants_key:
            quote = token[0] if token[0] in "\"'" else ""
            keys[-1] = json5.loads(token) if "\\" in token else token.strip(quote)
            wants_key, key_start = False, match.start()
        else:
            start = key_start if keys and isinstance(keys[-1], str) else match.start()
            found.append(last := Span(tuple(keys), start, match.start(), match.end()))
            if token in ("{", "["):
                open_spans.append(last)
                wants_key = token == "{"
                keys.append("" if wants_key else 0)
    return found


def comments(text: str) -> list[re.Match[str]]:
    return [match for match in _TOKEN.finditer(text) if match["comment"]]


def lines_of_values(text: str) -> Iterator[tuple[KeyPath, int]]:
    line, counted_to = 1, 0
    for span in spans(text):
        line += text.count("\n", counted_to, span.start)
        counted_to = span.start
        yield span.keys, line
