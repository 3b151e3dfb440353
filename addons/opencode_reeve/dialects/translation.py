"""Translates a request, and its response, from one API to another."""

from collections import deque

from ..jsonio import Json, dumps
from .call_ids import for_client
from .calls import StreamingCall
from .capabilities import Capabilities, SavedReasoning
from .dialect import Dialect
from .reader import ResponseReader, TextDelta
from .request import Request, as_untranslatable
from .writer import ResponseWriter


def translate(
    request: Request, dialect: Dialect, capabilities: Capabilities, saved: SavedReasoning
) -> Json:
    """The body of `request` in the form of `dialect`. Raises UntranslatableError."""
    with as_untranslatable():
        body = dialect.encode(request.conversation, capabilities, saved)
        dialect.adapt_history(body, capabilities, lambda signature: True)
        dialect.adapt_settings(body, capabilities)
    return body


class ResponseTranslator:
    """Passes a reader's output to a writer. Interleaved calls are written one after another."""

    def __init__(self, reader: ResponseReader, writer: ResponseWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._queue: deque[TextDelta | StreamingCall] = deque()
        self._fragments_written: int | None = None  # of the call at the queue's head, once open
        reader.on_output = self._queue.append

    def take(self) -> bytes:
        # Stop at an unreadable event: the client might run a call that lacks a fragment.
        while self._queue and not self._reader.unparsed:
            head = self._queue[0]
            if isinstance(head, TextDelta):
                self._writer.write(head.kind, head.text)
            elif head.held or not self._write_call(head):
                break
            self._queue.popleft()
        return self._writer.take()

    def finish(self) -> bytes:
        """The remaining bytes of a response that ended without an error."""
        reader, queued = self._reader, self.take()
        stop = "tool_calls" if reader.calls and reader.stop == "stop" else reader.stop
        self._writer.finish(stop, reader.usage)
        return queued + self._writer.take()

    def _write_call(self, call: StreamingCall) -> bool:
        """Write what has arrived of a call. True once the call is complete."""
        writer = self._writer
        if self._fragments_written is None:
            if not (call.name or call.closed):
                return False
            writer.open_call(for_client(call.id), (call.replacement or call).name)
            self._fragments_written = 0
        if call.replacement is None and (self._fragments_written or _has_arguments(call)):
            for fragment in call.fragments[self._fragments_written :]:
                writer.write("call", fragment)
            self._fragments_written = len(call.fragments)
        next_has_begun = len(self._queue) > 1 and call.looks_complete()
        if not (call.closed or next_has_begun):
            return False
        if not self._fragments_written:
            whole = call.replacement or call.whole()
            if whole or self._reader.stop != "length":
                writer.write("call", dumps(whole.arguments if whole else {}).decode())
        self._fragments_written = None
        return True


def _has_arguments(call: StreamingCall) -> bool:
    """Groq sends `null` for a call with no arguments, which only its own clients accept."""
    return not "null".startswith("".join(call.fragments).strip())
