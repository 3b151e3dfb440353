"""Reads a response as it passes through, and gives out the same bytes unless a call is replaced.

reader.feed(chunk)                  # and reader.end() after the last one
for call in reader.unsettled():     # held calls whose arguments are complete
    call.settle(replacement_or_none)
client.write(reader.take())
"""

import logging
import re
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections import deque
from collections.abc import Callable
from typing import Literal, NamedTuple

from ..jsonio import Json, as_object
from .calls import CallField, FieldRef, StreamingCall
from .errors import ApiError
from .framing import ArrayFramer, DocumentFramer, Frame, Framer
from .neutral import Stop, Usage
from .sse import EventFramer

logger = logging.getLogger(__name__)

# An event with a generated image can be several megabytes. Past this the body passes unread.
MAX_FRAME_BYTES = 64 << 20
# A search call is some hundred bytes in a few dozen events. Past this it is released unchanged.
MAX_HELD_BYTES = 4 << 20

_SSE_START = re.compile(rb"(data|event|id|retry)?:")
_SNIFF_BYTES = len(b"event:")

type DeltaKind = Literal["text", "reasoning"]


class TextDelta(NamedTuple):
    kind: DeltaKind
    text: str


class ResponseReader(ABC):
    """Parses a response in one API's form. `watches` names the tools whose calls are held."""

    def __init__(self, watches: Callable[[str], bool] = lambda name: False) -> None:
        self.has_output = False  # text, reasoning, a call or a refusal came, before any error
        self.finished = False  # the provider said that the response is complete
        self.unparsed = False  # part of it could not be parsed, and passed unchanged
        self.error: ApiError | None = None
        self.stop: Stop = "stop"
        self.calls: list[StreamingCall] = []
        self.on_output: Callable[[TextDelta | StreamingCall], None] | None = None
        self._watches = watches
        self._texts: dict[DeltaKind, list[str]] = {"text": [], "reasoning": []}
        self._signed: list[Json] = []  # reasoning that the provider wants back unchanged
        self._counts: Json = {}
        self._framer: Framer | None = None
        self._gave_up = False
        self._has_logged = False
        self._start = b""
        self._frames: deque[Frame] = deque()
        self._holds: deque[tuple[Frame, StreamingCall]] = deque()
        self._held_bytes = 0
        self._error_frame: Frame | None = None
        self._frame = Frame(b"")
        self._payload: Json = {}
        self._calls_by_key: dict[object, StreamingCall] = {}  # by index or id
        self._prepare()

    @property
    def text(self) -> str:
        return "".join(self._texts["text"])

    @property
    def reasoning(self) -> str:
        return "".join(self._texts["reasoning"])

    @property
    def usage(self) -> Usage | None:
        try:
            usage = self._usage(self._counts)
        except Exception as fault:
            self._log_once(fault)
            return None
        return usage if usage.prompt or usage.output else None

    @property
    def is_event_stream(self) -> bool:
        return isinstance(self._framer, EventFramer)

    def feed(self, chunk: bytes) -> None:
        if self._framer is None and not self._gave_up:
            chunk = self._choose_framer(chunk)
        if not chunk:
            return
        if self._framer is None:
            self._frames.append(Frame(chunk))
            return
        for frame in self._framer.feed(chunk):
            self._accept(frame)
        self._held_bytes = self._held_bytes + len(chunk) if self._holds else 0
        if self._held_bytes > MAX_HELD_BYTES:
            self._release()
        if self._framer.waiting > MAX_FRAME_BYTES:
            self.stop_reading()

    def end(self, *, broken: bool = False) -> None:
        """No more will come. `broken` says that the body did not reach its end."""
        if self._framer is not None:
            last = self._framer.flush()
            whole = last.data is not None and (last.data == b"[DONE]" or as_object(last.data))
            cut_short = (broken or self.is_event_stream) and not (whole or self.finished)
            # Half an event is of no use to a client, and would garble the error that follows it.
            if not cut_short or self.error or self.unparsed:
                self._accept(last)
        elif self._start and not broken:
            self.stop_reading()
        self._release(keep_closed=True)

    def stop_reading(self) -> None:
        """Let all that has come, and all that follows, pass unread."""
        self._frames.append(Frame(self._framer.flush().raw if self._framer else self._start))
        self._framer, self._start = None, b""
        self._gave_up = self.unparsed = True
        self._release()

    def unsettled(self) -> list[StreamingCall]:
        return [call for _, call in self._holds if call.held and call.closed]

    def take(self, *, with_error: bool = True) -> bytes:
        """The bytes that may be sent now. Without `with_error`, stop before a provider's error."""
        while self._holds and not self._holds[0][1].held:
            self._holds.popleft()
        stops = (self._holds[0][0] if self._holds else None, not with_error and self._error_frame)
        ready = []
        while self._frames and self._frames[0] not in stops:
            ready.append(self._frames.popleft().render())
        return b"".join(ready)

    def _choose_framer(self, chunk: bytes) -> bytes:
        """Choose the framer by the first bytes, since providers omit or misstate the type."""
        start = self._start + chunk
        content = start.removeprefix(BOM_UTF8).lstrip()
        self._start = b""
        if content.startswith(b"{"):
            self._framer = DocumentFramer()
        elif content.startswith(b"["):
            self._framer = ArrayFramer()
        elif _SSE_START.match(content):
            self._framer = EventFramer()
        elif len(content) >= _SNIFF_BYTES:
            self.stop_reading()
        elif content:
            self._start = start
            return b""
        return start

    def _accept(self, frame: Frame) -> None:
        self._frames.append(frame)
        if frame.data is None:
            return
        if frame.data == b"[DONE]":
            self._finish()
            return
        payload = as_object(frame.data)
        if payload is None:
            self._note_unparsed()
            return
        self._frame, self._payload = frame, payload
        try:
            if payload.get("error"):
                self._fail(payload)
            if isinstance(self._framer, DocumentFramer):
                self._read_document(payload)
                self._finish()
            else:
                self._read_event(payload)
        except Exception as fault:
            if not isinstance(fault, AttributeError | LookupError | TypeError):  # a wrong shape
                self._log_once(fault)
            self._note_unparsed()

    def _log_once(self, fault: Exception) -> None:
        if not self._has_logged:
            logger.error("Reeve failed to read a response, and passed it on as is", exc_info=fault)
        self._has_logged = True

    def _note_unparsed(self) -> None:
        # What could not be read may have been part of a held call.
        self.unparsed = True
        self._release()

    def _release(self, *, keep_closed: bool = False) -> None:
        for _, call in self._holds:
            if call.held and not (keep_closed and call.closed):
                call.settle(None)

    # What a dialect implements. A payload of the wrong shape may simply raise.

    @property
    @abstractmethod
    def reasoning_blocks(self) -> Json:
        """The response's reasoning as `encode` gives it back to its provider. Empty if none."""

    @property
    @abstractmethod
    def signatures(self) -> list[str]:
        """The signatures, ids and reasoning texts that identify this response in a history."""

    def _prepare(self) -> None: ...  # noqa: B027

    @abstractmethod
    def _read_event(self, payload: Json) -> None: ...

    @abstractmethod
    def _read_document(self, payload: Json) -> None: ...

    @abstractmethod
    def _usage(self, counts: Json) -> Usage: ...

    # What a dialect calls to report what it has read.

    def _note_output(self) -> None:
        if self.error is None:
            self.has_output = True

    def _emit(self, kind: DeltaKind, text: object) -> None:
        if text and isinstance(text, str):
            self._note_output()
            self._texts[kind].append(text)
            if self.on_output:
                self.on_output(TextDelta(kind, text))

    def _open_call(self, name: object, call_id: object, *, holdable: bool = True) -> StreamingCall:
        name = name if isinstance(name, str) else ""
        held = holdable and self._watches(name)
        call = StreamingCall(name, call_id if isinstance(call_id, str) else None, held)
        self.calls.append(call)
        if held:
            self._holds.append((self._frame, call))
        self._note_output()
        if self.on_output:
            self.on_output(call)
        return call

    def _add_field(self, call: StreamingCall, holder: Json, key: str, part: CallField) -> None:
        value = holder.get(key)
        if value and (isinstance(value, str) or part is CallField.ARGUMENTS):
            call.add(FieldRef(self._frame, self._payload, holder, key, part))

    def _add_whole(self, call: StreamingCall, holder: Json, arguments_key: str) -> None:
        self._add_field(call, holder, "name", CallField.NAME)
        self._add_field(call, holder, arguments_key, CallField.ARGUMENTS)

    def _note_usage(self, counts: object) -> None:
        """Streamed counts are running totals: the last value of each field wins."""
        if isinstance(counts, dict):
            self._counts.update((key, value) for key, value in counts.items() if value is not None)

    def _finish(self, stop: Stop | None = None) -> None:
        """With a `stop`, the model meant to end here, so an empty response is not a failure."""
        if stop:
            self.stop = stop
            self._note_output()
        self.finished = True
        for call in self.calls:
            call.closed = True

    def _fail(self, payload: Json) -> None:
        if self.error is None:
            self.error = ApiError.from_payload(payload)
            self._error_frame = self._frame
            self._release(keep_closed=True)
