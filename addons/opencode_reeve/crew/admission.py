"""Holds a subagent to its limits: it waits for a slot, and is stopped when its time is up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from ..dialects import Answer
from ..fallback.loop import FallbackRequest
from ..pipeline.step import InterruptedSendError, Step, SyntheticResponse
from . import placeholders, transitions
from .subagents import MOST_STALLS, Subagent, Subagents

# If the queue has taken more than this share of opencode's timeout, too little is left for the
# model. The subagent then gets a harmless call, and so sends a new request with a fresh timeout.
_SHORT_WAIT = 0.1
_PARTIAL_OUTPUT_CHARACTERS = 4000


@dataclass
class AdmitSubagent(Step):
    on_error = "skip"
    subagents: Subagents
    subagent: Subagent | None = None

    async def on_request(self) -> SyntheticResponse | None:
        ctx, subagents = self.ctx, self.subagents
        subagent = self.subagent = subagents.known(ctx.subagent) if ctx.subagent else None
        if subagent is None:
            return None
        task, report = subagent.task, ctx.caller.report
        if (task.timed_out or subagent.stalls >= MOST_STALLS) and not subagent.work.is_reported:
            return self._last_response(subagent)
        if not subagent.is_running or task.status_uncertain:
            subagents.mark_running(subagent)
        subagent.connection, subagent.retry_due = ctx.connection, None
        subagent.run = ctx.caller.run or None
        subagent.database = str(report.database) if report and report.database else None
        admitted = await subagents.slots.request(task.id, task.parent, ctx.requested.ref)
        if admitted and not await self._wait_briefly(subagent, admitted):
            call = placeholders.placeholder(placeholders.QUEUED, "", ctx.request.tools())
            return SyntheticResponse(Answer(call=call), "crew", "queued, and told to ask again")
        if not subagent.is_running:
            return self._last_response(subagent)
        subagent.work.began_at, task.queued = subagent.work.began_at or subagents.now(), False
        subagents.save(subagent)
        return self._time_out(subagent) if (self._seconds_left() or 1) <= 0 else None

    @asynccontextmanager
    async def around_send(self, job: FallbackRequest) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._seconds_left()):
                yield
        except TimeoutError:
            if self.subagent is None:
                raise
            raise InterruptedSendError(self._time_out(self.subagent)) from None

    def _seconds_left(self) -> float | None:
        now = self.subagents.now()  # first, as it moves the deadline after the machine's sleep
        deadline = self.subagents.deadline_of(self.subagent) if self.subagent else None
        return deadline and deadline - now

    async def _wait_briefly(self, subagent: Subagent, admitted: asyncio.Event) -> bool:
        subagent.task.queued = True
        self.subagents.save(subagent)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self.ctx.deadline.send_by):
                await admitted.wait()
        return admitted.is_set() and not self.ctx.deadline.has_used(_SHORT_WAIT)

    def _time_out(self, subagent: Subagent) -> SyntheticResponse:
        text = self.ctx.attempts[-1].reader.text if self.ctx.attempts else ""
        subagent.partial_output = text or subagent.partial_output
        self.subagents.end(subagent, transitions.TIMED_OUT)
        return self._last_response(subagent)

    def _last_response(self, subagent: Subagent) -> SyntheticResponse:
        """Ends the subagent's turn with the cause, and with what it had written."""
        texts = [part.text for part in self.ctx.request.text_parts() if part.role == "assistant"]
        output = "\n".join(filter(None, (*texts, subagent.partial_output)))
        cause = transitions.cause_of(subagent.task)
        text = f"Reeve stopped this subagent: {cause}."
        text += f" It had said:\n{output[-_PARTIAL_OUTPUT_CHARACTERS:]}" if output else ""
        return SyntheticResponse(Answer(text), "crew", f"stopped: {cause}", stays_in_history=True)
