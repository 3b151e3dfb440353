"""Saves values to one of Reeve's settings files."""

from pathlib import Path

from . import editing, jsonc
from .files import rewrite
from .jsonc import ConfigError, KeyPath
from .loading import Section, load


def save_values(path: Path, kind: type[Section], values: dict[KeyPath, object]) -> None:
    """A file that does not parse, or would not load after the change, is never written to."""
    jsonc.read(path)
    text = jsonc.exact_text(path)
    for keys, value in values.items():
        text = editing.with_value(text, keys, value)
    load(kind, jsonc.parse(text, path))
    try:
        rewrite(path, text)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be written: {error.strerror}") from error
