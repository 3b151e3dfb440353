"""Moves a request, and its response, from one API to another."""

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
    request: Request, dialect: Dialect, capabilities: Capabilities, saved_reasoning: SavedReasoning
) -> Json:
    """Raises UntranslatableError."""
    with as_untranslatable():
        body = dialect.encode(request.conversation, capabilities, saved_reasoning)
        dialect.adapt_history(body, capabilities, lambda signature: True)
        dialect.adapt_settings(body, capabilities)
    return body


class ResponseTranslator:
    """Hands a writer what a reader has read. Calls that arrive interleaved leave one by one."""

    def __init__(self, reader: ResponseReader, writer: ResponseWriter) -> None:
        self._reader = reader
        self._writer = writer
        self._queue: deque[TextDelta | StreamingCall] = deque()
        self._fragments_written: int | None = None  # of the call at the queue's head, once open
        reader.on_output = self._queue.append

    def take(self) -> bytes:
        # What follows an unreadable event has a hole, and a call with one may still run.
        while self._queue and not self._reader.unparsed:
            head = self._queue[0]
            if isinstance(head, TextDelta):
                self._writer.write(head.kind, head.text)
            elif head.held or not self._write_call(head):
                break
            self._queue.popleft()
        return self._writer.take()

    def finish(self) -> bytes:
        """For a response that ended well."""
        reader, rest = self._reader, self.take()
        stop = "tool_calls" if reader.calls and reader.stop == "stop" else reader.stop
        self._writer.finish(stop, reader.usage)
        return rest + self._writer.take()

    def _write_call(self, call: StreamingCall) -> bool:
        """Write what has come of a call, and tell whether that is all of it."""
        writer = self._writer
        if self._fragments_written is None:
            if not (call.name or call.closed):
                return False
            writer.open_call(for_client(call.id), (call.replacement or call).name)
            self._fragments_written = 0
        if call.replacement is None and (self._fragments_written or _says_something(call)):
            for fragment in call.fragments[self._fragments_written :]:
                writer.write("call", fragment)
            self._fragments_written = len(call.fragments)
        overtaken = len(self._queue) > 1 and call.looks_complete()
        if not (call.closed or overtaken):
            return False
        if not self._fragments_written:
            whole = call.replacement or call.whole()
            if whole or self._reader.stop != "length":
                writer.write("call", dumps(whole.arguments if whole else {}).decode())
        self._fragments_written = None
        return True


def _says_something(call: StreamingCall) -> bool:
    """Groq spells a call with no arguments `null`, which only its own clients take."""
    return not "null".startswith("".join(call.fragments).strip())
