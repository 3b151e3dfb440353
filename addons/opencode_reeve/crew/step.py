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
from .subagents import NO_RESULT, WALL_CLOCK, Child, Children, cause_of

logger = logging.getLogger(__name__)

# A queued child is told to ask again before opencode would give up, and also when its wait has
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
    children: Children
    shelf: SessionState
    root: str  # the session at the top
    line: list[Child]  # the children that this request's cost counts for
    child: Child | None  # the one that makes the request
    changed: bool = False
    status_calls: status.StatusCalls | None = None
    notes: list[str] = field(default_factory=list)
    _attempts: list[Attempt] = field(default_factory=list)

    @classmethod
    async def begin(
        cls,
        request: Request,
        caller: Caller,
        children: Children,
        store: Store,
        dispatch: Dispatch | None,
    ) -> "CrewStep":
        """`dispatch` is None for a session that is not to be listed as a child."""
        session, parent = caller.session or "", caller.parent
        if caller.report:
            children.adopt_orphans_of(caller.report.run)
        child = children.known(session)
        if parent and dispatch and child is None:
            child = await children.find(session) or children.add(session, parent, dispatch)
        elif parent is None and child is None:
            children.note_root(session)
        line, top = await children.line_above(session if child else parent or session)
        own = child if caller.kind != "title" else None
        step = cls(request, caller, children, await store.shelf(session), top, line, own)
        for member in line:
            member.last_seen = children.now()
        if own:
            own.open_requests += 1
        return step

    @property
    def fallbacks(self) -> list[str]:
        return [member.fallback for member in self.line if member.fallback]

    @property
    def seconds_left(self) -> float | None:
        now = self.children.now()
        deadline = self.children.deadline_of(self.child) if self.child else None
        return deadline and deadline - now

    async def admit(
        self, model: str, connection: str, patience: ClientTimeout
    ) -> SyntheticResponse | None:
        """Wait for the child's turn. A reply means that no model is to be asked now."""
        child, children = self.child, self.children
        if child is None:
            return None
        is_over = child.task.timed_out or child.stalls >= _MOST_STALLS
        if is_over and not child.work.is_reported:
            return self._closing(child)
        if not child.is_running or child.task.status_uncertain:
            children.revive(child)
        child.connection, child.retry_due = connection, None
        report = self.caller.report
        child.run, child.database = (report.run, report.database) if report else (None, None)
        admitted = await children.slots.request(child.task.id, child.task.parent, model)
        if admitted and not await self._wait_briefly(child, admitted, patience):
            call = placeholders.placeholder(_QUEUED, "", self.request.tools())
            return SyntheticResponse(Answer(call=call), "crew", "queued, and told to ask again")
        if not child.is_running:
            return self._closing(child)
        now = children.now()
        child.work.began_at, child.task.queued = child.work.began_at or now, False
        children.save(child)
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
                    use, found[0], found[2], session, self.shelf, self.children.ledger
                )
        self._flag_repeats()
        reports = Reports(request, session, self.shelf, self.children)
        await reports.edit(is_turn=self.caller.kind == "turn")
        if agent == FOREMAN and (tools := request.tools()) and status.TOOL.name not in tools:
            request.add_tool(status.TOOL)
            self.status_calls = status.StatusCalls(tools)
        self.changed |= reports.changed or self.status_calls is not None

    def note_work(self) -> None:
        """From the request's new results, before anything is made of them."""
        if self.child and (new_results := self.request.new_tool_results()):
            self.child.unconfirmed = receipts.work_in(new_results, self.child.task.id)

    def _flag_repeats(self) -> None:
        if tool := receipts.repeated_tool(self.request.uses, self.request.new_tool_results()):
            self.notes.append(f"repeats one {tool} call, to the same result")
            if self.shelf.get("repeating") != tool:
                self.shelf.put("repeating", tool, days=1)
                logger.warning("Reeve: the session %s %s", self.caller.session, self.notes[-1])
            if self.child:
                self.child.task.repeating = tool

    def count(self, row: Row) -> None:
        if row.tokens is None:
            return
        for member in self.line:
            task = member.task
            task.tokens += row.tokens
            if row.cost_usd is not None:
                task.cost_usd = round((task.cost_usd or 0) + row.cost_usd, 10)
            self.children.save(member)

    def attempted(self, attempt: Attempt) -> None:
        self._attempts.append(attempt)
        if child := self.child:
            ref, models = attempt.target.ref, child.task.models
            child.tried_fallback |= ref == child.fallback
            models += [ref] if attempt.reader.has_output and ref not in models else []

    def refused(self, cause: str) -> None:
        if self.child:
            self.child.failure = cause
            self.children.end(self.child, "error", cause, "limit")

    def time_up(self) -> SyntheticResponse | None:
        if self.child is None:
            return None
        said = self._attempts[-1].reader.text if self._attempts else ""
        self.child.partial_output = said or self.child.partial_output
        self.children.end(self.child, "error", WALL_CLOCK, "limit")
        return self._closing(self.child)

    def finish(self, *, hung_up: bool) -> None:
        """The exchange is over, however it went."""
        child, last = self.child, self._attempts[-1] if self._attempts else None
        if child is None:
            return
        child.open_requests, child.last_seen = child.open_requests - 1, self.children.now()
        if last.aborted if last else hung_up:
            self.children.end(child, "cancelled", "opencode hung up", "traffic")
        elif last and last.failure:
            self._failed(child, last)
        elif last:
            self._replied(child, last)

    def _replied(self, child: Child, attempt: Attempt) -> None:
        reader, children = attempt.reader, self.children
        receipts.add_to(child.work, child.unconfirmed)
        child.unconfirmed, child.failure, child.stalls = Work(), None, 0
        if reader.calls or reader.unparsed or self.caller.kind != "turn":
            children.save(child)
        elif reader.stop in ("length", "refusal"):
            cause = "its answer was cut off" if reader.stop == "length" else "its model refused"
            children.end(child, "stopped", cause, "traffic")
        elif reader.text.strip():
            children.end(child, "completed", None, "traffic")
        else:
            children.end(child, "stopped", NO_RESULT, "traffic")

    def _failed(self, child: Child, last: Attempt) -> None:
        found = [attempt.failure for attempt in self._attempts if attempt.failure]
        if all(failure is EMPTY for failure in found):
            self.children.end(child, "stopped", NO_RESULT, "traffic")
            return
        child.failure = failures(self._attempts)
        child.stalls = child.stalls + 1 if isinstance(found[-1], Stall) else 0
        is_final = all(failure.permanent for failure in found) and not last.committed
        if is_final or child.stalls >= _MOST_STALLS:
            self.children.end(child, "error", child.failure, "traffic")
        else:
            hints = (failure.wait_seconds or 0 for failure in found if not failure.permanent)
            child.retry_due = self.children.now() + _RETRY_SECONDS + max(hints, default=0)

    async def _wait_briefly(
        self, child: Child, admitted: asyncio.Event, patience: ClientTimeout
    ) -> bool:
        child.task.queued = True
        self.children.save(child)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(patience.send_by):
                await admitted.wait()
        now = asyncio.get_running_loop().time()
        return admitted.is_set() and not patience.has_used(_SHORT_WAIT, now)

    def _closing(self, child: Child) -> SyntheticResponse:
        """Ends a child with what it has."""
        said = [part.text for part in self.request.text_parts() if part.role == "assistant"]
        words = "\n".join(filter(None, (*said, child.partial_output)))[-_PARTIAL_OUTPUT_CHARACTERS:]
        cause = cause_of(child.task)
        text = f"Reeve stopped this subagent: {cause}."
        return SyntheticResponse(
            Answer(f"{text} It had said:\n{words}" if words else text),
            "crew",
            f"stopped: {cause}",
            True,
        )
