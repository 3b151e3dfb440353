"""A small shared table that requests read without waiting."""

from collections.abc import Callable

from cachetools import LRUCache

_MAX_ENTRIES = 2000


class SharedTable[V]:
    def __init__(self, write: Callable[[str, V | None], None] = lambda key, value: None) -> None:
        self.entries: LRUCache[str, V] = LRUCache(_MAX_ENTRIES)
        self.edits = 0
        self._edited_at: LRUCache[str, int] = LRUCache(_MAX_ENTRIES)
        self._write = write

    def put(self, key: str, value: V | None) -> None:
        """None removes the entry."""
        self.edits += 1
        self._edited_at[key] = self.edits
        self.entries.pop(key, None)
        if value is not None:
            self.entries[key] = value
        self._write(key, value)

    def adopt(self, stored: dict[str, V], edits: int) -> None:
        """`stored` was asked for after that many edits, so the later ones stand."""
        later = {key for key, edit in self._edited_at.items() if edit > edits}
        for key in self.entries.keys() - stored.keys() - later:
            del self.entries[key]
        self.entries.update({key: value for key, value in stored.items() if key not in later})
