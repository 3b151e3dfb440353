"""Follows a subagent through one request: what it has done, and whether it has ended."""

from dataclasses import dataclass

from ..fallback.attempt import EMPTY, Attempt
from ..fallback.deadlines import Stall
from ..fallback.final_error import describe_failures
from ..ledger.row import Row
from ..opencode.subagents import Dispatch
from ..pipeline.step import Step
from ..state.subagents import Work
from ..transport.messages import RefusalError
from . import receipts, transitions
from .agent_names import AgentNames
from .subagents import MOST_STALLS, Subagent, Subagents

_RETRY_SECONDS = 40  # without a hint, opencode waits at most 30 s before it retries


@dataclass
class TrackSubagent(Step):
    on_error = "skip"
    subagents: Subagents
    names: AgentNames
    subagent: Subagent | None = None  # the one that makes the request

    def applies(self) -> bool:
        return self.ctx.is_readable and self.ctx.caller.session is not None

    async def on_request(self) -> None:
        ctx, caller, subagents = self.ctx, self.ctx.caller, self.subagents
        session, parent = caller.session or "", caller.parent
        if caller.run:
            subagents.adopt_orphans_of(caller.run)
        own = subagents.known(session)
        if own is None and parent and ctx.is_listed:
            unobserved = Dispatch(ctx.agent or "", caller.task or "")
            dispatch = self.names.dispatch_of(caller) or unobserved
            own = await subagents.find(session) or subagents.add(session, parent, dispatch)
        elif own is None and parent is None:
            subagents.note_root(session)
        lineage, ctx.root_session = await subagents.lineage(session if own else parent or session)
        for member in lineage:
            member.last_seen = subagents.now()
            ctx.charged_subagents.append(member.task.id)
            ctx.extra_fallbacks += [member.fallback] if member.fallback else []
        if own and caller.kind != "title":
            self.subagent, ctx.subagent = own, session
            own.open_requests += 1
            if results := ctx.request.new_tool_results():  # before Raven condenses them
                own.unconfirmed = receipts.work_in(results, session)

    def on_attempt(self, attempt: Attempt, row: Row) -> None:
        if subagent := self.subagent:
            ref, models = attempt.target.ref, subagent.task.models
            subagent.tried_fallback |= ref == subagent.fallback
            models += [ref] if attempt.reader.has_output and ref not in models else []

    def on_finish(self) -> None:
        ctx, subagent = self.ctx, self.subagent
        if subagent is None:
            return
        subagent.open_requests -= 1
        subagent.last_seen = self.subagents.now()
        last = ctx.attempts[-1] if ctx.attempts else None
        if isinstance(ctx.outcome, RefusalError) and not ctx.outcome.may_retry:
            subagent.failure = ctx.outcome.cause
            self.subagents.end(subagent, transitions.REFUSED, subagent.failure)
        elif last.aborted if last else not ctx.is_complete:
            self.subagents.end(subagent, transitions.HUNG_UP)
        elif last and last.failure:
            self._failed(subagent, last)
        elif last:
            self._responded(subagent, last)

    def _responded(self, subagent: Subagent, attempt: Attempt) -> None:
        reader, subagents = attempt.reader, self.subagents
        receipts.add_to(subagent.work, subagent.unconfirmed)
        subagent.unconfirmed, subagent.failure, subagent.stalls = Work(), None, 0
        if reader.calls or reader.unparsed or self.ctx.caller.kind != "turn":
            subagents.save(subagent)
        elif reader.stop in ("length", "refusal"):
            cause = "its answer was cut off" if reader.stop == "length" else "its model refused"
            subagents.end(subagent, transitions.GAVE_NO_ANSWER, cause)
        elif reader.text.strip():
            subagents.end(subagent, transitions.ANSWERED)
        else:
            subagents.end(subagent, transitions.GAVE_NO_ANSWER)

    def _failed(self, subagent: Subagent, last: Attempt) -> None:
        failures = [attempt.failure for attempt in self.ctx.attempts if attempt.failure]
        if all(failure is EMPTY for failure in failures):
            self.subagents.end(subagent, transitions.GAVE_NO_ANSWER)
            return
        subagent.failure = describe_failures(self.ctx.attempts)
        subagent.stalls = subagent.stalls + 1 if isinstance(failures[-1], Stall) else 0
        waits = [failure.wait_seconds or 0 for failure in failures if not failure.permanent]
        if (waits or last.committed) and subagent.stalls < MOST_STALLS:
            subagent.retry_due = self.subagents.now() + _RETRY_SECONDS + max(waits, default=0)
        else:
            self.subagents.end(subagent, transitions.FAILED, subagent.failure)
