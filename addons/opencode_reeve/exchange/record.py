"""Turns what happened in one exchange into rows."""

import secrets
import time
from dataclasses import dataclass, field
from functools import partial

from msgspec import UNSET

from ..crew import status as crew_status
from ..dialects import SyntheticResponse, Usage
from ..fallback.attempt import Attempt
from ..fallback.route import Route
from ..fallback.targets import Target
from ..ledger.row import AttemptStatus, Row, Tokens, now
from ..ledger.writer import Ledger
from ..opencode.caller import Caller, RequestKind
from ..providers.prices import cost_usd
from ..providers.registry import OWN_PROVIDER
from ..raven.redirects import redirect_of
from ..raven.step import RavenStep


@dataclass
class RowBuilder:
    ledger: Ledger
    caller: Caller
    asked: Target
    agent: str | None = None
    raven: RavenStep | None = None  # once it has prepared the request
    notes: list[str] = field(default_factory=list)  # true of the whole exchange
    _start: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self.id = secrets.token_hex(8)
        self.rows: list[Row] = []
        self.began = now()
        self.trying: str | None = None  # the target of the attempt that is under way
        self.fell_back = False

    def attempt(
        self, attempt: Attempt, route: Route, kind: RequestKind, estimate: Usage | None
    ) -> Row:
        """`estimate` stands in for the usage of an aborted response."""
        target, reader, failure = attempt.target, attempt.reader, attempt.failure
        status: AttemptStatus = "aborted" if attempt.aborted else "error" if failure else "ok"
        details, redirects = (
            [*self.notes],
            [
                redirect_of(*rewrite)
                for rewrite in attempt.rewrites
                if rewrite[0].name != crew_status.TOOL.name
            ],
        )
        saved, self.trying = None, None
        self.fell_back |= attempt.committed and target is not route.targets[0]
        if (raven := self.raven) and not (failure or attempt.aborted):
            details += raven.notes
            redirects = raven.redirects + redirects
            saved = raven.saving and raven.saving.of(attempt)
        if attempt.aborted:
            details.append("cancelled before the response was complete")
        if estimate:
            details.append("tokens and cost are estimated")
        if failure:
            details.append(failure.reason + (", after output" if reader.has_output else ""))
        if attempt.number == 1 and (failure or target is not route.requested):
            details += (f"skipped {reason}" for reason in route.skipped)
        if reader.unparsed and not attempt.output.translates:
            details.append("unparsed response, passed through")
        usage, first_output = estimate or reader.usage, attempt.first_output_seconds
        return self._write(
            self._row(kind, route.requested)(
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
                estimated=True if estimate else UNSET,
                tools=[call.name for call in reader.calls],
                redirects=redirects,
                saved=saved or UNSET,
            )
        )

    def own_response(self, played: SyntheticResponse) -> None:
        tools = [played.answer.call.name] if played.answer.call else []
        kind = "raven" if self.caller.parent and played.by == "raven" else self.caller.kind
        self._write(self._own_row(kind, 200, played.detail)(model=played.by, tools=tools))

    def refusal(self, code: int, cause: str) -> None:
        self._write(self._own_row(self.caller.kind, code, cause)(model=None))

    def _write(self, row: Row) -> Row:
        self.rows.append(row)
        self.ledger.record(row)
        return row

    def _own_row(self, kind: RequestKind, code: int, detail: str) -> partial[Row]:
        milliseconds = round((time.monotonic() - self._start) * 1000)
        return partial(
            self._row(kind, self.asked),
            provider=OWN_PROVIDER,
            dialect=self.asked.dialect.name,
            status="ok" if code == 200 else "error",
            code=code,
            detail=detail,
            first_output_ms=milliseconds if code == 200 else None,
            latency_ms=milliseconds,
        )

    def _row(self, kind: RequestKind, asked: Target) -> partial[Row]:
        return partial(
            Row,
            req=self.id,
            n=len(self.rows) + 1,
            session=self.caller.session,
            parent=self.caller.parent,
            agent=self.agent,
            kind=kind,
            asked=asked.ref if asked.model is not None else None,
        )
