"""One attempt at one target.

An attempt commits when its first byte goes to the client. Until then a failure can fall back
unnoticed. After that the response is this target's: it ends whole, or so that the client retries.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from multidict import CIMultiDict

from ..dialects import ApiError, Call, Dialect, Request, ResponseReader, UntranslatableError
from ..transport.messages import BufferedResponse, ClientConnection, HttpRequest
from ..transport.upstream import ProviderResponse, Upstream, UpstreamError
from .deadlines import CLIENT_TIMEOUT, GRACE_SECONDS, USAGE_SECONDS, Deadline, Deadlines
from .failures import Action, Failure, classify_error
from .outputs import PassthroughOutput, TranslatingOutput
from .targets import Target

logger = logging.getLogger(__name__)

# A preamble is some kilobytes, or as long as the prompt where the provider echoes that.
MAX_PREAMBLE_BYTES = 16 << 20

_OWN_FAULT = Failure("a fault in Reeve", Action.NEXT, permanent=True)
_UNREADABLE = Failure("a response that cannot be translated", Action.NEXT)
EMPTY = Failure("empty response", Action.NEXT)
_CUT_SHORT = Failure("the response ended before it was complete", Action.COOL_MODEL, transient=True)


class Rewriter(Protocol):
    """Replaces tool calls in a response."""

    def watches(self, name: str) -> bool:
        """Whether a call of this tool must be held, as it may be rewritten."""

    async def replacement(self, call: Call) -> Call | None: ...


@dataclass(frozen=True)
class AttemptOptions:
    """How an attempt must behave, given the attempts before and after it."""

    stream: bool
    deadlines: Deadlines
    can_fall_back: bool  # another target is left, so the preamble is held
    is_only_attempt: bool  # if it fails at once, its error is the one that the client gets
    translate_to: tuple[Dialect, Request] | None = (
        None  # the client's API, if it is not the target's
    )
    rewriters: Sequence[Rewriter] = ()
    also_retried: Collection[int] = ()
    extra_headers: dict[str, str] = field(default_factory=dict)


class _MissedDeadlineError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Attempt:
    """Sends one request to one target, and passes its response on unless it fails in time."""

    def __init__(
        self, target: Target, number: int, options: AttemptOptions, client: ClientConnection
    ) -> None:
        self.target = target
        self.number = number
        self.reader: ResponseReader = target.dialect.reader(
            lambda name: any(rewriter.watches(name) for rewriter in options.rewriters)
        )
        self.output = (
            TranslatingOutput(self.reader, *options.translate_to, target.model or "")
            if options.translate_to
            else PassthroughOutput(self.reader, target.dialect)
        )
        self.code: int | None = None
        self.error: ApiError | None = None
        self.failure: Failure | None = None
        self.committed = False
        self.aborted = False
        self.error_response: BufferedResponse | None = None  # a failed response as it came
        self.first_output_seconds: float | None = None
        self._options = options
        self._client = client
        self._now = asyncio.get_running_loop().time
        self._start = self._now()
        self._held = bytearray()
        self._has_bytes = False
        self._grace: Deadline | None = None

    @property
    def seconds(self) -> float:
        return self._now() - self._start

    async def run(self, upstream: Upstream, build: Callable[["Attempt"], HttpRequest]) -> None:
        response = None
        try:
            response = await self._in_time(upstream.send(build(self)))
            self.code = response.status
            await (self._pass_on(response) if response.status < 300 else self._read_error(response))
        except (UpstreamError, _MissedDeadlineError) as error:
            self.failure = _failure_of(error)
        except UntranslatableError as reason:
            self.failure = Failure(f"not sent, as {reason}", Action.NEXT, permanent=True)
        except asyncio.CancelledError:
            # Clients hang up as soon as they have read the last event.
            self.aborted = not (self.committed and self.reader.finished) and self.failure is None
            raise
        except Exception:
            logger.exception("Reeve failed during an attempt at %s", self.target.ref)
            self.failure = _OWN_FAULT
            self._client.abort()
        finally:
            if response:
                response.close()

    async def _read_error(self, response: ProviderResponse) -> None:
        self._has_bytes = True
        try:
            while not response.at_end and len(self._held) < MAX_PREAMBLE_BYTES:
                self._held += await self._in_time(response.read())
        except (UpstreamError, _MissedDeadlineError):
            pass  # the status says enough
        self.error_response = self._buffered(response, response.headers)
        self.failure = self._classify(response, ApiError.from_body(self.error_response.body))

    async def _pass_on(self, response: ProviderResponse) -> None:
        options, reader = self._options, self.reader
        if response.is_open_ended and options.is_only_attempt and not self.output.translates:
            await self._commit(response)
        broken: Failure | None = None
        while not (broken or response.at_end or self._is_unreadable()):
            try:
                chunk = await self._in_time(response.read())
            except (UpstreamError, _MissedDeadlineError) as error:
                broken = _failure_of(error)
                if broken is CLIENT_TIMEOUT:
                    broken = None
                    await self._commit(response)  # headers keep the client waiting
                continue
            self._has_bytes |= bool(chunk)
            if response.is_encoded and not reader.unparsed:
                reader.stop_reading()
            reader.feed(chunk)
            if not response.at_end:
                await self._forward(response)
            if reader.has_output and not reader.finished:
                await response.coalesce_under_load()
        reader.end(broken=broken is not None)
        await self._collect()
        self.failure = self._outcome(response, broken)
        await self._end(response, broken)

    async def _forward(self, response: ProviderResponse) -> None:
        await self._collect()
        reader = self.reader
        can_fall_back = self._options.can_fall_back
        will_fail = reader.error is not None or (reader.finished and not reader.has_output)
        if self.committed:
            self._held += b"" if self._held else self.output.keep_alive()
            await self._write_held()
        elif self._must_commit() or (self._held and not can_fall_back and not will_fail):
            await self._commit(response)
        if will_fail and self._grace is None and (can_fall_back or not self.committed):
            self._grace = Deadline(self._now() + GRACE_SECONDS, _CUT_SHORT)
        elif self._grace is None and self.output.translates and (reader.finished or will_fail):
            self._grace = Deadline(self._now() + USAGE_SECONDS, _CUT_SHORT)

    async def _collect(self) -> None:
        """Settle the calls that are complete, and take what may leave."""
        reader = self.reader
        if reader.has_output and self.first_output_seconds is None:
            self.first_output_seconds = self.seconds
        for streaming in reader.unsettled():
            call = streaming.whole()
            streaming.settle(await self._replacement(call) if call else None)
        self._held += self.output.take(with_error=not self._replaces_error())

    async def _replacement(self, call: Call) -> Call | None:
        try:
            for rewriter in self._options.rewriters:
                if rewriter.watches(call.name):
                    return await rewriter.replacement(call)
        except Exception:
            logger.exception("Reeve failed to rewrite a %s call, so it is unchanged", call.name)
        return None

    def _must_commit(self) -> bool:
        reader = self.reader
        if self.output.translates:
            return bool(self._held)
        unread = reader.unparsed and reader.error is None
        return reader.has_output or unread or len(self._held) > MAX_PREAMBLE_BYTES

    def _is_unreadable(self) -> bool:
        return self.output.translates and self.reader.unparsed and not self.reader.finished

    def _replaces_error(self) -> bool:
        """Clients take many in-stream errors for final, though the next target could serve."""
        reader = self.reader
        after_output = reader.has_output and reader.is_event_stream
        return self.output.translates or (self._options.can_fall_back and after_output)

    def _outcome(self, response: ProviderResponse, broken: Failure | None) -> Failure | None:
        reader = self.reader
        if reader.error:
            return self._classify(response, reader.error)
        if self.output.translates and reader.unparsed:
            return _UNREADABLE  # what could not be read would be lost
        if reader.finished:
            return None if reader.has_output or reader.unparsed else EMPTY
        return broken or (None if reader.unparsed else _CUT_SHORT)

    async def _end(self, response: ProviderResponse, broken: Failure | None) -> None:
        reader, failure = self.reader, self.failure
        if failure is None:
            self._held += self.output.finish()
        # Passed on unchanged, a cut-off response would look complete, or make v1 retry for ever.
        no_end = failure is not None and not (reader.error or reader.finished)
        if not self.committed and not self._must_commit():
            if not no_end or (self._held and not (broken or self._options.stream)):
                self.error_response = self._buffered(response, response.headers)
            return
        if failure and (no_end or self._replaces_error()):
            if self.output.is_event_stream or (self._options.stream and not self._has_bytes):
                # opencode retries by the wording: for "server error", and not for some codes.
                cause = f"{self.target.ref} failed in mid-response ({failure.cause})"
                message = f"Reeve: server error: {cause}"
                self._held += self.output.dialect.error_event(message)
            await (self._write_held() if self.committed else self._commit(response))
            self._client.abort()
        elif self.committed:
            await self._write_held()
        else:
            self.committed = True
            await self._client.send(self._buffered(response, self._head(response)))

    def _buffered(self, response: ProviderResponse, headers: CIMultiDict[str]) -> BufferedResponse:
        return BufferedResponse(response.status, headers, bytes(self._held))

    def _head(self, response: ProviderResponse) -> CIMultiDict[str]:
        headers = self.output.headers(response.headers)
        headers.update(self._options.extra_headers)
        return headers

    async def _commit(self, response: ProviderResponse) -> None:
        self.committed = True
        await self._client.begin(response.status, self._head(response))
        await self._write_held()

    async def _write_held(self) -> None:
        if self._held:
            data = bytes(self._held)
            self._held.clear()
            await self._client.write(data)

    def _classify(self, response: ProviderResponse, error: ApiError) -> Failure:
        self.error, key, also_retried = error, self.target.credential, self._options.also_retried
        return classify_error(response.status, error, response.headers, key, also_retried)

    async def _in_time[T](self, step: Awaitable[T]) -> T:
        deadlines = self._options.deadlines
        deadline = self._grace or (
            deadlines.after_commit(self._now())
            if self.committed
            else deadlines.before_commit(self._now(), has_bytes=self._has_bytes)
        )
        if deadline is None:
            return await step
        try:
            async with asyncio.timeout_at(deadline.at):
                return await step
        except TimeoutError:
            raise _MissedDeadlineError(deadline.failure) from None


def _failure_of(error: UpstreamError | _MissedDeadlineError) -> Failure:
    if isinstance(error, _MissedDeadlineError):
        return error.failure
    return Failure(str(error), Action.COOL_MODEL, transient=True)
