"""Changes to the user's files, each of which can be taken back."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ...config import editing, jsonc
from ...config.files import rewrite, write_private
from ...config.jsonc import ConfigError

_MISSING: Any = object()


class Change(Struct):
    file: str
    keys: list[str | int]  # none for a whole file, whose text is the value
    value: Any
    previous: str | None = None  # the text that stood there
    made_from: int = 0  # the first of the keys that the file did not have


@dataclass
class Draft:
    """One file as it would become. Raises ConfigError if it does not parse."""

    path: Path
    changes: list[Change] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text = self._original = jsonc.exact_text(self.path)
        if not isinstance(self.value, dict):
            raise ConfigError(f"{self.path}:1: must be an object, in {{ }}")

    @property
    def value(self) -> Any:
        return jsonc.parse(self.text, self.path).value

    def at(self, *keys: str | int) -> Any:
        return _at(self.value, keys, None)

    def create(self, text: str) -> None:
        self.text = text
        self.changes.append(Change(str(self.path), [], text))

    def set(self, keys: tuple[str | int, ...], value: Any) -> None:
        """Adds a value, or replaces a text."""
        old = self.value
        made_from = next(
            (n for n in range(len(keys)) if _at(old, keys[: n + 1]) is _MISSING), len(keys)
        )
        self.changes.append(
            Change(str(self.path), list(keys), value, _at(old, keys, None), made_from)
        )
        self.text = editing.with_value(self.text, keys, value)

    def write(self, home: Path) -> None:
        if jsonc.exact_text(self.path) != self._original:
            raise ConfigError(f"{self.path} has changed meanwhile, and was left as it is.")
        if self._original:
            backup = home / "backups" / f"{time.strftime('%Y%m%d-%H%M%S')}-{self.path.name}"
            if not backup.exists():
                write_private(backup, self._original.encode())
        rewrite(self.path, self.text)


def remembered(home: Path) -> list[Change]:
    file = home / "setup.json"
    try:
        return msgspec.json.decode(jsonc.read_text(file) or "[]", type=list[Change])
    except ValueError as error:
        raise ConfigError(f"{file}: {error}") from error


def remember(home: Path, changes: list[Change]) -> None:
    write_private(home / "setup.json", msgspec.json.encode(changes))


def undo(home: Path) -> tuple[int, list[str]]:
    """How many changes were taken back, and which were left as the user has edited them."""
    changes, left = remembered(home), []
    drafts = {it.file: Draft(Path(it.file)) for it in changes}
    unmade = set()
    for change in reversed(changes):
        draft = drafts[change.file]
        if not change.keys and draft.text in (change.value, ""):
            unmade.add(change.file)
        elif not (change.keys and _take_back(draft, change)):
            left.append(f"{change.file} {'.'.join(map(str, change.keys))}".strip())
    for file, draft in drafts.items():
        if file in unmade or not draft.path.exists():
            draft.path.unlink(missing_ok=True)
        else:
            draft.write(home)
    (home / "setup.json").unlink(missing_ok=True)
    return len(changes) - len(left), left


def _take_back(draft: Draft, change: Change) -> bool:
    *above, last = change.keys
    holder = draft.at(*above)
    if isinstance(holder, list):
        last = holder.index(change.value) if change.value in holder else len(holder)
    keys = (*above, last)
    if (current := _at(draft.value, keys)) != change.value:
        return current is _MISSING
    if change.previous is not None:
        draft.text = editing.with_value(draft.text, keys, change.previous)
        return True
    draft.text = editing.without(draft.text, keys)
    while len(keys := keys[:-1]) > change.made_from and not draft.at(*keys):
        draft.text = editing.without(draft.text, keys)
    return True


def _at(value: Any, keys: tuple[str | int, ...], default: Any = _MISSING) -> Any:
    try:
        for key in keys:
            value = value[key]
    except (LookupError, TypeError):
        return default
    return value
