"""Reads gate.jsonl, including the REEVE plugin's rows. Blocks, but yields the GIL often."""

import time
from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

_CHUNK_BYTES = 1 << 18  # about a millisecond of work


class _Dated(msgspec.Struct):
    ts: str


class Reader[T]:
    """Reads rows as `kind`: a struct with only those fields of `Row` that a report needs."""

    def __init__(self, path: Path, kind: type[T], since: str = "") -> None:
        """Reading starts a little before the time `since`."""
        self.torn = 0  # lines that are not valid rows
        self._path = path
        self._since = since
        self._decoder = msgspec.json.Decoder(kind, strict=False)  # other tools write 3 as 3.0
        self._read_to: int | None = None

    def rows(self, text: bytes = b"") -> Iterator[T]:
        """The rows added since the last call. Only lines that contain `text` are decoded."""
        for chunk in self._chunks():
            if text in chunk:
                yield from self.decode(chunk, text)
            time.sleep(0)

    def decode(self, chunk: bytes, text: bytes = b"") -> list[T]:
        if not text:
            with suppress(ValueError, RecursionError):
                return self._decoder.decode_lines(chunk)
        rows = []
        for line in chunk.removeprefix(BOM_UTF8).splitlines():
            try:
                rows += [self._decoder.decode(line)] if text in line and line.strip() else []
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
    """Seek to a little before the time `since`. Rows are roughly in order of time."""

    def has_reached(offset: int) -> bool:
        file.seek(offset)
        file.readline()
        rows = Reader(Path(), _Dated).decode(b"".join(file.readlines(4096)))
        return not rows or any(row.ts >= since for row in rows)

    offsets = range(_CHUNK_BYTES, file.seek(0, 2) if since else 0, _CHUNK_BYTES)
    if file.seek(bisect_left(offsets, True, key=has_reached) * _CHUNK_BYTES):
        file.readline()
