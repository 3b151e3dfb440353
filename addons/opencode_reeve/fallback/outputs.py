"""How what a reader has read leaves for the client: as it came, or in the client's own API."""

import time

from multidict import CIMultiDict

from ..dialects import Dialect, Request, ResponseReader
from ..dialects.translation import ResponseTranslator

# Hidden reasoning has no translation, and a client gives up on a silent stream.
_KEEP_ALIVE_SECONDS = 10


class PassthroughOutput:
    """Passes a response on byte for byte."""

    translates = False

    def __init__(self, reader: ResponseReader, dialect: Dialect) -> None:
        self.dialect = dialect  # the client's
        self._reader = reader

    @property
    def is_event_stream(self) -> bool:
        return self._reader.is_event_stream

    @property
    def translated_call(self) -> str | None:
        """The id under which a translation gave the client the response's first call."""
        return None

    def headers(self, received: CIMultiDict[str]) -> CIMultiDict[str]:
        return received

    def take(self, *, with_error: bool) -> bytes:
        return self._reader.take(with_error=with_error)

    def keep_alive(self) -> bytes:
        """For when bytes came, and none of them are for the client."""
        return b""

    def finish(self) -> bytes:
        """The end of a response that ended well."""
        return b""


class TranslatingOutput(PassthroughOutput):
    translates = True

    def __init__(
        self, reader: ResponseReader, dialect: Dialect, request: Request, model: str
    ) -> None:
        super().__init__(reader, dialect)
        self._writer = dialect.writer(request, model)
        self._translator = ResponseTranslator(reader, self._writer)
        self._last_sign = time.monotonic()

    @property
    def is_event_stream(self) -> bool:
        return self._writer.is_event_stream

    @property
    def translated_call(self) -> str | None:
        return next((block.call_id for block in self._writer.blocks if block.call_id), None)

    def headers(self, received: CIMultiDict[str]) -> CIMultiDict[str]:
        return CIMultiDict({"content-type": self._writer.content_type})

    def take(self, *, with_error: bool) -> bytes:
        self._reader.take()
        return self._translator.take()

    def keep_alive(self) -> bytes:
        if not self.is_event_stream or time.monotonic() - self._last_sign < _KEEP_ALIVE_SECONDS:
            return b""
        self._last_sign = time.monotonic()
        return self._writer.KEEP_ALIVE

    def finish(self) -> bytes:
        return self._translator.finish()
