"""All that the crew's bookkeeping does for one request, in order."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field

from ..dialects import Answer, Request, SyntheticResponse
from ..fallback.attempt import EMPTY, Attempt
from ..fallback.deadlines import ClientTimeout, Stall
from ..fallback.final_error import failures
from ..ledger.row import Row
from ..opencode.caller import Caller
from ..opencode.subagents import Dispatch
from ..state.store import SessionState, Store
from ..state.subagents import Work
from . import placeholders, receipts, status
from .reports import Reports
from .roster import FOREMAN
from .subagents import NO_RESULT, WALL_CLOCK, Subagent, Subagents, cause_of

logger = logging.getLogger(__name__)

# A queued subagent is told to ask again before opencode would give up, and also when its wait has
# taken more than this share of that time from its model.
_SHORT_WAIT = 0.1
_QUEUED = "queued"
_RETRY_SECONDS = 40  # opencode's longest pause before it asks again, with no hint, is 30 s
_MOST_STALLS = 2
_PARTIAL_OUTPUT_CHARACTERS = 4000


@dataclass
class CrewStep:
    request: Request
    caller: Caller
    subagents: Subagents
    shelf: SessionState
    root: str  # the session at the top
    line: list[Subagent]  # the subagents that this request's cost counts for
    subagent: Subagent | None  # the one that makes the request
    changed: bool = False
    status_calls: status.StatusCalls | None = None
    notes: list[str] = field(default_factory=list)
    _attempts: list[Attempt] = field(default_factory=list)

    @classmethod
    async def begin(
        cls,
        request: Request,
        caller: Caller,
        subagents: Subagents,
        store: Store,
        dispatch: Dispatch | None,
    ) -> "CrewStep":
        """`dispatch` is None for a session that is not to be listed as a subagent."""
        session, parent = caller.session or "", caller.parent
        if caller.report:
            subagents.adopt_orphans_of(caller.report.run)
        subagent = subagents.known(session)
        if parent and dispatch and subagent is None:
            subagent = await subagents.find(session) or subagents.add(session, parent, dispatch)
        elif parent is None and subagent is None:
            subagents.note_root(session)
        line, top = await subagents.line_above(session if subagent else parent or session)
        own = subagent if caller.kind != "title" else None
        step = cls(request, caller, subagents, await store.shelf(session), top, line, own)
        for member in line:
            member.last_seen = subagents.now()
        if own:
            own.open_requests += 1
        return step

    @property
    def fallbacks(self) -> list[str]:
        return [member.fallback for member in self.line if member.fallback]

    @property
    def seconds_left(self) -> float | None:
        now = self.subagents.now()
        deadline = self.subagents.deadline_of(self.subagent) if self.subagent else None
        return deadline and deadline - now

    async def admit(
        self, model: str, connection: str, patience: ClientTimeout
    ) -> SyntheticResponse | None:
        """Wait for the subagent's turn. A response means that no model is to be asked now."""
        subagent, subagents = self.subagent, self.subagents
        if subagent is None:
            return None
        is_over = subagent.task.timed_out or subagent.stalls >= _MOST_STALLS
        if is_over and not subagent.work.is_reported:
            return self._closing(subagent)
        if not subagent.is_running or subagent.task.status_uncertain:
            subagents.revive(subagent)
        subagent.connection, subagent.retry_due = connection, None
        report = self.caller.report
        subagent.run, subagent.database = (report.run, report.database) if report else (None, None)
        admitted = await subagents.slots.request(subagent.task.id, subagent.task.parent, model)
        if admitted and not await self._wait_briefly(subagent, admitted, patience):
            call = placeholders.placeholder(_QUEUED, "", self.request.tools())
            return SyntheticResponse(Answer(call=call), "crew", "queued, and told to ask again")
        if not subagent.is_running:
            return self._closing(subagent)
        now = subagents.now()
        subagent.work.began_at, subagent.task.queued = subagent.work.began_at or now, False
        subagents.save(subagent)
        return self.time_up() if (self.seconds_left or 1) <= 0 else None

    async def prepare(self, agent: str | None) -> None:
        """Edit the request for its model."""
        request, session = self.request, self.caller.session or ""
        for use, found in placeholders.find(request.uses):
            self.changed = True
            if found[1] == _QUEUED:
                request.drop(use)
            else:
                await status.answer(
                    use, found[0], found[2], session, self.shelf, self.subagents.ledger
                )
        self._flag_repeats()
        reports = Reports(request, session, self.shelf, self.subagents)
        await reports.edit(is_turn=self.caller.kind == "turn")
        if agent == FOREMAN and (tools := request.tools()) and status.TOOL.name not in tools:
            request.add_tool(status.TOOL)
            self.status_calls = status.StatusCalls(tools)
        self.changed |= reports.changed or self.status_calls is not None

    def note_work(self) -> None:
        """From the request's new results, before anything is made of them."""
        if self.subagent and (new_results := self.request.new_tool_results()):
            self.subagent.unconfirmed = receipts.work_in(new_results, self.subagent.task.id)

    def _flag_repeats(self) -> None:
        if tool := receipts.repeated_tool(self.request.uses, self.request.new_tool_results()):
            self.notes.append(f"repeats one {tool} call, to the same result")
            if self.shelf.get("repeating") != tool:
                self.shelf.put("repeating", tool, days=1)
                logger.warning("Reeve: the session %s %s", self.caller.session, self.notes[-1])
            if self.subagent:
                self.subagent.task.repeating = tool

    def count(self, row: Row) -> None:
        if row.tokens is None:
            return
        for member in self.line:
            task = member.task
            task.tokens += row.tokens
            if row.cost_usd is not None:
                task.cost_usd = round((task.cost_usd or 0) + row.cost_usd, 10)
            self.subagents.save(member)

    def attempted(self, attempt: Attempt) -> None:
        self._attempts.append(attempt)
        if subagent := self.subagent:
            ref, models = attempt.target.ref, subagent.task.models
            subagent.tried_fallback |= ref == subagent.fallback
            models += [ref] if attempt.reader.has_output and ref not in models else []

    def refused(self, cause: str) -> None:
        if self.subagent:
            self.subagent.failure = cause
            self.subagents.end(self.subagent, "error", cause, "limit")

    def time_up(self) -> SyntheticResponse | None:
        if self.subagent is None:
            return None
        said = self._attempts[-1].reader.text if self._attempts else ""
        self.subagent.partial_output = said or self.subagent.partial_output
        self.subagents.end(self.subagent, "error", WALL_CLOCK, "limit")
        return self._closing(self.subagent)

    def finish(self, *, hung_up: bool) -> None:
        """The exchange is over, however it went."""
        subagent, last = self.subagent, self._attempts[-1] if self._attempts else None
        if subagent is None:
            return
        subagent.open_requests, subagent.last_seen = (
            subagent.open_requests - 1,
            self.subagents.now(),
        )
        if last.aborted if last else hung_up:
            self.subagents.end(subagent, "cancelled", "opencode hung up", "traffic")
        elif last and last.failure:
            self._failed(subagent, last)
        elif last:
            self._responded(subagent, last)

    def _responded(self, subagent: Subagent, attempt: Attempt) -> None:
        reader, subagents = attempt.reader, self.subagents
        receipts.add_to(subagent.work, subagent.unconfirmed)
        subagent.unconfirmed, subagent.failure, subagent.stalls = Work(), None, 0
        if reader.calls or reader.unparsed or self.caller.kind != "turn":
            subagents.save(subagent)
        elif reader.stop in ("length", "refusal"):
            cause = "its answer was cut off" if reader.stop == "length" else "its model refused"
            subagents.end(subagent, "stopped", cause, "traffic")
        elif reader.text.strip():
            subagents.end(subagent, "completed", None, "traffic")
        else:
            subagents.end(subagent, "stopped", NO_RESULT, "traffic")

    def _failed(self, subagent: Subagent, last: Attempt) -> None:
        found = [attempt.failure for attempt in self._attempts if attempt.failure]
        if all(failure is EMPTY for failure in found):
            self.subagents.end(subagent, "stopped", NO_RESULT, "traffic")
            return
        subagent.failure = failures(self._attempts)
        subagent.stalls = subagent.stalls + 1 if isinstance(found[-1], Stall) else 0
        is_final = all(failure.permanent for failure in found) and not last.committed
        if is_final or subagent.stalls >= _MOST_STALLS:
            self.subagents.end(subagent, "error", subagent.failure, "traffic")
        else:
            hints = (failure.wait_seconds or 0 for failure in found if not failure.permanent)
            subagent.retry_due = self.subagents.now() + _RETRY_SECONDS + max(hints, default=0)

    async def _wait_briefly(
        self, subagent: Subagent, admitted: asyncio.Event, patience: ClientTimeout
    ) -> bool:
        subagent.task.queued = True
        self.subagents.save(subagent)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(patience.send_by):
                await admitted.wait()
        now = asyncio.get_running_loop().time()
        return admitted.is_set() and not patience.has_used(_SHORT_WAIT, now)

    def _closing(self, subagent: Subagent) -> SyntheticResponse:
        """Ends a subagent with what it has."""
        said = [part.text for part in self.request.text_parts() if part.role == "assistant"]
        words = "\n".join(filter(None, (*said, subagent.partial_output)))[
            -_PARTIAL_OUTPUT_CHARACTERS:
        ]
        cause = cause_of(subagent.task)
        text = f"Reeve stopped this subagent: {cause}."
        return SyntheticResponse(
            Answer(f"{text} It had said:\n{words}" if words else text),
            "crew",
            f"stopped: {cause}",
            True,
        )
