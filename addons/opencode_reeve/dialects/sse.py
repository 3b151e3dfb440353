"""Server-sent events: https://html.spec.whatwg.org/multipage/server-sent-events.html"""

import re
from codecs import BOM_UTF8

from ..jsonio import Json, dumps
from .framing import Frame, Framer

_BLANK_LINES = frozenset((b"\n", b"\r\n", b"\r"))
_DATA = (b"data:", BOM_UTF8 + b"data:")
_VALUE = re.compile(rb"(data: ?)[^\r\n]*")


def event(payload: Json, name: str | None = None) -> bytes:
    head = f"event: {name}\n".encode() if name else b""
    return b"%sdata: %s\n\n" % (head, dumps(payload))


class _EventFrame(Frame):
    __slots__ = ()

    def _with_data(self, data: bytes) -> bytes:
        lines = self.raw.splitlines(keepends=True)
        first, *others = (at for at, line in enumerate(lines) if line.startswith(_DATA))
        lines[first] = _VALUE.sub(lambda found: found[1] + data, lines[first], count=1)
        return b"".join(line for at, line in enumerate(lines) if at not in others)


class EventFramer(Framer):
    """Makes a frame of each event, and of each comment between events."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._data: list[bytes] = []
        self._open_line: list[bytes] = []
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[Frame]:
        frames: list[Frame] = []
        self.waiting += len(chunk)
        lines = chunk.splitlines(keepends=True)
        if self._after_cr and chunk.startswith(b"\n"):
            # The second half of a CRLF that the network cut in two: not a line of its own.
            self._lines.append(lines.pop(0))
            if len(self._lines) == 1:
                frames.append(self._cut())
        self._after_cr = chunk.endswith(b"\r")
        unfinished = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else None
        if lines and self._open_line:
            lines[0] = b"".join([*self._open_line, lines[0]])
            self._open_line.clear()
        for line in lines:
            self._lines.append(line)
            if line.startswith(_DATA):
                self._data.append(_value(line))
            elif line in _BLANK_LINES or (len(self._lines) == 1 and line.startswith(b":")):
                # A keep-alive comment must reach the client even if no blank line follows it.
                frames.append(self._cut())
        if unfinished:
            self._open_line.append(unfinished)
        return frames

    def flush(self) -> Frame:
        line = b"".join(self._open_line)
        self._open_line.clear()
        self._lines.append(line)
        if line.startswith(_DATA):
            self._data.append(_value(line))
        return self._cut()

    def _cut(self) -> Frame:
        frame = _EventFrame(b"".join(self._lines), b"\n".join(self._data).strip() or None)
        self.waiting -= len(frame.raw)
        self._lines.clear()
        self._data.clear()
        return frame


def _value(line: bytes) -> bytes:
    return line.partition(b":")[2].strip()
