"""Reads gate.jsonl, the REEVE plugin's rows too. It blocks, and lets other threads run often."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec

_CHUNK_BYTES = 1 << 18  # about a millisecond of work
_BOM = b"\xef\xbb\xbf"


class _Dated(msgspec.Struct):
    ts: str


class Reader[T]:
    """Gives rows as `kind`, a struct of only the fields that a report needs."""

    def __init__(self, path: Path, kind: type[T]) -> None:
        self.torn = 0  # lines that are no row
        self._path = path
        self._decoder = msgspec.json.Decoder(kind)

    def rows(self, since: str = "", holding: bytes = b"") -> Iterator[T]:
        """From about the time `since` on. Only lines with `holding` in them are decoded."""
        rotated = self._path.with_name(f"{self._path.name}.1")  # by the REEVE plugin
        for path in filter(Path.is_file, (rotated, self._path)):
            with path.open("rb") as file:
                _seek_to(file, since)
                while chunk := file.read(_CHUNK_BYTES) + file.readline():
                    if holding in chunk:
                        yield from self.decode(chunk, holding)
                    time.sleep(0)

    def decode(self, chunk: bytes, holding: bytes = b"") -> list[T]:
        if not holding:
            try:
                return self._decoder.decode_lines(chunk)
            except (ValueError, RecursionError):
                pass
        rows = []
        for line in chunk.removeprefix(_BOM).splitlines():
            try:
                rows += [self._decoder.decode(line)] if holding in line and line.strip() else []
            except (ValueError, RecursionError):
                self.torn += 1
        return rows


def _seek_to(file: BinaryIO, since: str) -> None:
    """Rows are in order of time, near enough: stop a little before the first one that is wanted."""
    low, high = 0, file.seek(0, 2) if since else 0
    while high - low > _CHUNK_BYTES:
        file.seek(middle := (low + high) // 2)
        file.readline()
        dated = Reader(Path(), _Dated).decode(b"".join(file.readlines(4096)))
        low, high = (
            (middle, high) if dated and max(it.ts for it in dated) < since else (low, middle)
        )
    file.seek(low)
    if low:
        file.readline()
