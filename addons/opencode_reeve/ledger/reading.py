"""Reads gate.jsonl, the REEVE plugin's rows too. It blocks, and lets other threads run often."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

_CHUNK_BYTES = 1 << 18  # about a millisecond of work
_BOM = b"\xef\xbb\xbf"


class _Dated(msgspec.Struct):
    ts: str


class Reader[T]:
    """Gives rows as `kind`, a struct of only the fields that a report needs."""

    def __init__(self, path: Path, kind: type[T], since: str = "") -> None:
        """It starts a little before the time `since`."""
        self.torn = 0  # lines that are no row
        self._path = path
        self._since = since
        self._decoder = msgspec.json.Decoder(kind, strict=False)  # other tools write 3 as 3.0
        self._read_to: int | None = None

    def rows(self, holding: bytes = b"") -> Iterator[T]:
        """Those not given yet. With `holding`, only lines that have it are decoded."""
        for chunk in self._chunks():
            if holding in chunk:
                yield from self.decode(chunk, holding)
            time.sleep(0)

    def decode(self, chunk: bytes, holding: bytes = b"") -> list[T]:
        if not holding:
            with suppress(ValueError, RecursionError):
                return self._decoder.decode_lines(chunk)
        rows = []
        for line in chunk.removeprefix(_BOM).splitlines():
            try:
                rows += [self._decoder.decode(line)] if holding in line and line.strip() else []
            except (ValueError, RecursionError):
                self.torn += 1
        return rows

    def _chunks(self) -> Iterator[bytes]:
        rotated = self._path.with_name(f"{self._path.name}.1")  # by the REEVE plugin, at 5 MB
        if self._read_to is None and rotated.is_file():
            yield rotated.read_bytes()
        if not self._path.is_file():
            self._read_to = 0
            return
        with self._path.open("rb") as file:
            if self._read_to is None or self._read_to > file.seek(0, 2):
                _seek_to(file, self._since)
                self._read_to = file.tell()
            file.seek(self._read_to)
            while chunk := file.read(_CHUNK_BYTES) + file.readline():
                self._read_to = file.tell()
                yield chunk


def _seek_to(file: BinaryIO, since: str) -> None:
    """Rows are in order of time, near enough: stop a little before the first one that is wanted."""
    low, high = 0, file.seek(0, 2) if since else 0
    while high - low > _CHUNK_BYTES:
        file.seek(middle := (low + high) // 2)
        file.readline()
        dated = Reader(Path(), _Dated).decode(b"".join(file.readlines(4096)))
        low, high = (
            (middle, high) if dated and max(row.ts for row in dated) < since else (low, middle)
        )
    file.seek(low)
    if low:
        file.readline()
