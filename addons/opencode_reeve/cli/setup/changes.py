"""The files that setup edits, and its record of those edits in setup.json."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from ...config import jsonc
from ...config.files import write_private
from ...config.jsonc import ConfigError
from .drafts import Change, Draft


class ConfigChanges:
    """Holds one draft for each file, also if links give it several paths. Raises ConfigError."""

    def __init__(self, home: Path) -> None:
        self.backups, self._file = home / "backups", home / "setup.json"
        self._drafts: dict[Path, Draft] = {}
        try:
            text = jsonc.read_text(self._file) or "[]"
            self._recorded = msgspec.json.decode(text, type=list[Change])
        except ValueError as error:
            fix = "Delete it; only `reeve setup --undo` needs it."
            raise ConfigError(f"{self._file}: {error}. {fix}") from error

    @property
    def recorded_files(self) -> list[Path]:
        return [Path(file) for file in dict.fromkeys(change.file for change in self._recorded)]

    @property
    def drafts(self) -> list[Draft]:
        return list(self._drafts.values())

    def draft(self, path: Path) -> Draft:
        if (real := path.resolve()) not in self._drafts:
            recorded = [change for change in self._recorded if Path(change.file).resolve() == real]
            self._drafts[real] = Draft(path.absolute(), recorded)
        return self._drafts[real]

    def readable(self, files: Iterable[Path]) -> tuple[list[Draft], dict[Path, str]]:
        """The drafts of the files that parse, and what is wrong with each of the others."""
        drafts, problems = {}, {}
        for path in files:
            try:
                draft = self.draft(path)
                drafts[draft.path] = draft
            except ConfigError as error:
                problems[path] = str(error)
        return list(drafts.values()), problems

    def save(self, draft: Draft) -> None:
        """The file and the record change together, or neither does."""
        real = draft.path.resolve()
        others = [change for change in self._recorded if Path(change.file).resolve() != real]
        if draft.is_changed:
            draft.write(self.backups)
        try:
            self._record(others + draft.changes)
        except OSError as error:
            if draft.is_changed:
                draft.restore()
            raise ConfigError(f"{self._file} cannot be written: {error.strerror}.") from error

    def _record(self, changes: list[Change]) -> None:
        if changes == self._recorded:
            return
        if changes:
            write_private(self._file, msgspec.json.encode(changes))
        else:
            self._file.unlink()
        self._recorded = changes
