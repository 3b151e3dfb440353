"""Edits to the user's files, made in memory first. Each can be undone."""

import itertools
import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from ...config import editing, jsonc
from ...config.files import rewrite, write_private
from ...config.jsonc import ConfigError, KeyPath

_MISSING: Any = object()


class Change(Struct, omit_defaults=True):
    """One edit, as setup.json records it for `--undo`."""

    file: str
    keys: KeyPath  # empty if the file was created; the value is then its text
    value: Any
    previous: str | None = None  # the value that it replaced
    made_from: int = 0  # the index of the first key that the file did not have
    removed_from: str | None = None  # for a removed value, the file's text before the removal

    @property
    def name(self) -> str:
        return ".".join(str(key) for key in self.keys if isinstance(key, str))


class DraftEdit(NamedTuple):
    """One edit, as it is shown to the user."""

    verb: str
    name: str
    text: str = ""  # what to type to make it by hand


@dataclass
class Draft:
    """One file's text with its unsaved edits. Raises ConfigError if the file does not parse."""

    path: Path
    changes: list[Change] = field(default_factory=list)  # all that `--undo` would revert
    steps: list[DraftEdit] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text = self.original = jsonc.exact_text(self.path)
        document = jsonc.parse(self.text, self.path)
        if not isinstance(document.value, dict):
            raise ConfigError(f"{self.path}:1: must be an object, in {{ }}")
        if repeated := document.repeated_key():
            raise ConfigError(repeated)

    @property
    def is_changed(self) -> bool:
        return self.text != self.original

    @property
    def value(self) -> Any:
        return jsonc.parse(self.text, self.path).value

    def at(self, *keys: str | int) -> Any:
        return _at(self.value, keys, None)

    def create(self, text: str, *steps: DraftEdit) -> None:
        self.text = text
        self.changes.append(Change(str(self.path), (), text))
        self.steps += steps

    def add(self, keys: KeyPath, value: Any) -> None:
        old = self.value
        missing = (n for n in range(len(keys)) if _at(old, keys[: n + 1]) is _MISSING)
        made_from = next(missing, len(keys))
        self.changes.append(change := Change(str(self.path), keys, value, made_from=made_from))
        self.steps.append(DraftEdit("add", change.name, json.dumps(value)))
        self.text = editing.with_value(self.text, keys, value)

    def remove(self, keys: KeyPath) -> None:
        change = Change(str(self.path), keys, self.at(*keys), removed_from=self.text)
        self.changes.append(change)
        self.steps.append(DraftEdit("remove", change.name))
        self.text = editing.without(self.text, keys)

    def is_edited(self, change: Change) -> bool:
        """Whether the user has since replaced what the change wrote."""
        if not change.keys:
            return self.text not in (change.value, "")
        current = _at(self.value, self._place(change), None)
        return current not in (change.value, change.previous, None)

    def revert(self, change: Change) -> None:
        """Undoes a change that the user has not edited. It may already be gone from the file."""
        if change in self.changes:
            self.changes.remove(change)
        keys = self._place(change)
        is_there = _at(self.value, keys) is not _MISSING
        if not keys:
            self.text = ""
        elif change.removed_from is not None:
            if not is_there:
                self._restore_value(change, change.removed_from)
        elif is_there and change.previous is not None:
            self.text = editing.with_value(self.text, keys, change.previous)
        elif is_there:
            self._remove_value(change, keys)

    def write(self, backups: Path) -> None:
        """A file with no text left is deleted. Raises ConfigError."""
        if jsonc.exact_text(self.path) != self.original:
            raise ConfigError(f"{self.path} changed while setup was running, so it was not edited.")
        if self.original:
            _back_up(self.original, self.path.name, backups)
        self._store(self.text)

    def restore(self) -> None:
        self._store(self.original)

    def _store(self, text: str) -> None:
        try:
            rewrite(self.path, text) if text else self.path.unlink()
        except OSError as error:
            link = f", a link to {self.path.resolve()}," * self.path.is_symlink()
            raise ConfigError(f"{self.path}{link} cannot be written: {error.strerror}.") from error

    def _place(self, change: Change) -> KeyPath:
        """An item of a list is found by its value, as the user may have moved it."""
        if not (change.keys and isinstance(change.keys[-1], int)):
            return change.keys
        held = self.at(*change.keys[:-1])
        items = held if isinstance(held, list) else []
        return (*change.keys[:-1], [*items, change.value].index(change.value))

    def _restore_value(self, change: Change, before: str) -> None:
        if editing.without(before, change.keys) == self.text:
            self.text = before
        else:
            self.text = editing.with_value(self.text, change.keys, change.value)
        self.steps.append(DraftEdit("add", change.name, json.dumps(change.value)))

    def _remove_value(self, change: Change, keys: KeyPath) -> None:
        is_item = isinstance(keys[-1], int)
        self.steps.append(DraftEdit("remove", change.name, json.dumps(change.value) * is_item))
        self.text = editing.without(self.text, keys)
        while len(keys := keys[:-1]) > change.made_from and not self.at(*keys):
            self.text = editing.without(self.text, keys)


def _back_up(text: str, name: str, folder: Path) -> None:
    now = time.strftime("%Y%m%d-%H%M%S")
    files = (folder / f"{now}{f'.{n}' * bool(n)}-{name}" for n in itertools.count())
    try:
        write_private(next(file for file in files if not file.exists()), text.encode())
    except OSError as error:
        raise ConfigError(f"No backup can be written to {folder}: {error.strerror}.") from error


def _at(value: Any, keys: KeyPath, default: Any = _MISSING) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return default
    return value
