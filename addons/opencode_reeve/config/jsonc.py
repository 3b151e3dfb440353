"""JSON as people write it, with comments and trailing commas, and where in the text a key is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import json5

# json5 reads about 100 KB a second. The largest configs that people keep are some tens of KB.
MAX_BYTES = 1 << 20

type KeyPath = tuple[str | int, ...]

_TOKEN = re.compile(
    r"""(?P<comment>//[^\n]*|/\*.*?\*/)
      | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | [{}\[\]:,] | [^\s{}\[\]:,"'/]+ | \S""",
    re.DOTALL | re.VERBOSE,
)
_SYNTAX_ERROR = re.compile(r"<string>:(\d+) (.*)", re.DOTALL)


class ConfigError(Exception):
    """A file that cannot be used. The message gives its name, the line and the cause."""


@dataclass(frozen=True)
class Document:
    path: Path
    text: str = ""
    value: Any = None

    def where(self, keys: KeyPath) -> str:
        """`file:line` of a value, or of the nearest one around it that the file has."""
        lines = dict(lines_of_values(self.text))
        while keys and keys not in lines:
            keys = keys[:-1]
        return f"{self.path}:{lines.get(keys, 1)}"

    def about(self, keys: KeyPath, remark: str) -> str:
        name = ".".join(map(str, keys))
        return f"{self.where(keys)}: {name}: {remark}" if name else f"{self.where(keys)}: {remark}"

    def repeated_key(self) -> str | None:
        """What to say of a key that an object has twice, as JSON keeps only one of its values."""
        first_lines: dict[KeyPath, int] = {}
        for keys, line in lines_of_values(self.text):
            if keys in first_lines and not is_remark(keys[-1]):
                return self.about(keys, f"is set twice, also on line {first_lines[keys]}")
            first_lines[keys] = line
        return None


def is_remark(key: object) -> bool:
    return isinstance(key, str) and key.startswith(("//", "$"))


def read_text(path: Path) -> str:
    """A config file's text; none if there is no such file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path}: is larger than {MAX_BYTES >> 20} MB, the most Reeve reads")
        return path.read_text(encoding="utf-8-sig")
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
    if all(token["comment"] for token in _TOKEN.finditer(text)):
        return Document(path, text, {})
    try:
        return Document(path, text, json5.loads(text))
    except RecursionError:
        raise ConfigError(f"{path}: is nested too deeply") from None
    except ValueError as error:
        found = _SYNTAX_ERROR.match(str(error))
        line, cause = found.groups() if found else (1, error)
        hint = "a comma, quote or bracket may be missing or out of place here or just before"
        raise ConfigError(f"{path}:{line}: {cause}; {hint}") from error


def lines_of_values(text: str) -> Iterator[tuple[KeyPath, int]]:
    """The key path and first line of each value in a text that parses."""
    keys: list[str | int] = []  # for each open object its current key, for each list its index
    wants_key = False
    line, counted_to = 1, 0
    for found in _TOKEN.finditer(text):
        token = found[0]
        line += text.count("\n", counted_to, found.start())
        counted_to = found.start()
        if found["comment"] or token == ":":
            continue
        if token in ("}", "]"):
            keys.pop()
            wants_key = False
        elif token == ",":
            wants_key = isinstance(keys[-1], str)
            if isinstance(keys[-1], int):
                keys[-1] += 1
        elif wants_key:
            keys[-1] = json5.loads(token) if token[0] in "\"'" else token
            wants_key = False
            yield tuple(keys), line
        else:
            if not keys or isinstance(keys[-1], int):
                yield tuple(keys), line
            if token in ("{", "["):
                wants_key = token == "{"
                keys.append("" if wants_key else 0)
