"""Splits a response body into frames. Joined again, the frames are the body, byte for byte."""

import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from dataclasses import dataclass

from ..jsonio import Json, dumps


@dataclass(slots=True, eq=False)
class Frame:
    """A run of a body's bytes."""

    raw: bytes
    data: bytes | None = None  # the JSON text in it
    edited: Json | None = None  # is written in place of `data`

    def render(self) -> bytes:
        return self.raw if self.edited is None else self._with_data(dumps(self.edited))

    def _with_data(self, data: bytes) -> bytes:
        return self.raw.replace(self.data or b"", data, 1)


class Framer(ABC):
    """Turns chunks of a body, which may end anywhere, into frames."""

    waiting = 0  # bytes taken in that are not yet part of a frame

    @abstractmethod
    def feed(self, chunk: bytes) -> list[Frame]: ...

    @abstractmethod
    def flush(self) -> Frame:
        """All the waiting bytes as one frame, which may be incomplete."""


class DocumentFramer(Framer):
    """An unstreamed response: one JSON object, whole at the end of the body."""

    def __init__(self) -> None:
        self._chunks: list[bytes] = []

    def feed(self, chunk: bytes) -> list[Frame]:
        self._chunks.append(chunk)
        self.waiting += len(chunk)
        return []

    def flush(self) -> Frame:
        raw = b"".join(self._chunks)
        return Frame(raw, raw.removeprefix(BOM_UTF8).strip())


class ArrayFramer(Framer):
    """A stream written as one JSON array, an object for each event."""

    _OUTSIDE_STRING = re.compile(rb'[{}"]')
    _INSIDE_STRING = re.compile(rb'["\\]')

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._scanned = 0
        self._depth = 0
        self._in_string = False

    def feed(self, chunk: bytes) -> list[Frame]:
        self._buffer += chunk
        frames = []
        while found := (self._INSIDE_STRING if self._in_string else self._OUTSIDE_STRING).search(
            self._buffer, self._scanned
        ):
            mark, self._scanned = found[0], found.end()
            if mark == b"\\":
                self._scanned += 1
            elif mark == b'"':
                self._in_string = not self._in_string
            else:
                self._depth += 1 if mark == b"{" else -1
                if self._depth == 0:
                    frames.append(self._cut(self._scanned))
        self.waiting = len(self._buffer)
        self._scanned = max(self._scanned, self.waiting)
        return frames

    def flush(self) -> Frame:
        return self._cut(len(self._buffer))

    def _cut(self, end: int) -> Frame:
        raw = bytes(self._buffer[:end])
        del self._buffer[:end]
        self._scanned = 0
        return Frame(raw, raw.removeprefix(BOM_UTF8).lstrip(b"[],\r\n\t ") or None)
