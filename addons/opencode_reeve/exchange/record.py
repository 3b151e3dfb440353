"""Turns what happened in one exchange into rows."""

import time
from dataclasses import dataclass, field
from functools import partial
from uuid import uuid4

from ..fallback.attempt import Attempt
from ..fallback.chains import Route
from ..fallback.targets import Target
from ..ledger.row import Row, Status, Tokens
from ..ledger.writer import Ledger
from ..opencode.caller import Caller, Kind
from ..providers.prices import cost_usd
from ..raven.child import Played
from ..raven.redirects import redirect_of


@dataclass
class Record:
    ledger: Ledger
    caller: Caller
    asked: Target
    agent: str | None = None
    notes: list[str] = field(default_factory=list)  # true of the whole exchange
    id: str = field(default_factory=lambda: uuid4().hex[:16])
    _rows: int = 0
    _start: float = field(default_factory=time.monotonic)

    def attempt(self, attempt: Attempt, route: Route, kind: Kind) -> None:
        target, reader, failure = attempt.target, attempt.reader, attempt.failure
        status: Status = "aborted" if attempt.aborted else "error" if failure else "ok"
        details = [*self.notes]
        if attempt.aborted:
            details.append("cancelled before the reply was complete")
        if failure:
            details.append(failure.reason + (", after output" if reader.has_output else ""))
            details += (f"skipped {reason}" for reason in route.skipped if attempt.number == 1)
        if reader.unparsed:
            details.append("unparsed reply, passed through")
        usage, first_output = reader.usage, attempt.first_output_seconds
        self.ledger.record(
            self._row(kind, route.targets[0])(
                chain=route.chain,
                provider=target.provider,
                model=target.model,
                dialect=target.dialect.name,
                key=target.credential.name,
                status=status,
                code=attempt.code,
                detail="; ".join(details) or None,
                first_output_ms=None if first_output is None else round(first_output * 1000),
                latency_ms=round(attempt.seconds * 1000),
                tokens=Tokens.of(usage) if usage else None,
                cost_usd=None if target.credential.subscription else cost_usd(usage, target.rates),
                tools=[call.name for call in reader.calls],
                redirects=[redirect_of(*rewrite) for rewrite in attempt.rewrites],
            )
        )

    def own_reply(self, played: Played) -> None:
        milliseconds = round((time.monotonic() - self._start) * 1000)
        self.ledger.record(
            self._row("raven", self.asked)(
                provider="reeve",
                model="raven",
                dialect=self.asked.dialect.name,
                status="ok",
                code=200,
                detail=played.detail,
                first_output_ms=milliseconds,
                latency_ms=milliseconds,
                tools=[played.answer.call.name] if played.answer.call else [],
            )
        )

    def _row(self, kind: Kind, asked: Target) -> partial[Row]:
        self._rows += 1
        return partial(
            Row,
            req=self.id,
            n=self._rows,
            session=self.caller.session,
            parent=self.caller.parent,
            agent=self.agent,
            kind=kind,
            asked=asked.ref if asked.model is not None else None,
        )
