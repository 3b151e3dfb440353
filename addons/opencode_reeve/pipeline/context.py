"""All that is known about one client's request, from its arrival to its last row."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from ..dialects import Request
from ..fallback.attempt import Attempt, Rewriter
from ..fallback.chains import Chains
from ..fallback.cooldowns import Cooldowns
from ..fallback.deadlines import ClientTimeout
from ..fallback.router import Router
from ..fallback.signatures import SignatureOrigins
from ..fallback.targets import Route, Target
from ..ledger.row import Row, now
from ..opencode.caller import Caller, RequestKind
from ..providers.registry import OWN_PROVIDER
from ..transport.messages import HttpRequest, RefusalError
from ..transport.upstream import Upstream
from .step import Step, SyntheticResponse

logger = logging.getLogger(__name__)

type RowConsumer = Callable[[Row, Context], object]


@dataclass(eq=False, kw_only=True)
class Context:
    """Steps share nothing but this."""

    received: HttpRequest  # as the client sent it
    request: Request  # its body, which steps edit. Empty if that is not readable
    is_readable: bool
    caller: Caller
    connection: str  # the client's
    deadline: ClientTimeout  # every wait comes out of it
    router: Router
    origins: SignatureOrigins
    upstream: Upstream
    cooldowns: Cooldowns
    consumers: list[RowConsumer]
    steps: list[Step] = field(default_factory=list)
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    began: str = field(default_factory=now)

    # What steps find out, for later steps and for the rows.
    kind: RequestKind
    agent: str | None = None
    root_session: str | None = None  # at the top of the session's tree
    subagent: str | None = None  # the session, if it is a listed subagent
    charged_subagents: list[str] = field(default_factory=list)  # it, and those above it
    is_listed: bool = True  # False for a subagent that only runs Raven's search
    is_preapproved: bool = False  # a subagent whose permissions were checked before it started
    notes: list[str] = field(default_factory=list)  # for the `detail` of each attempt's row

    # How steps change where the request goes, and what comes back.
    first_targets: Route | None = None  # tried before the requested model
    extra_fallbacks: list[str] = field(default_factory=list)  # tried after its chain
    rewriters: list[Rewriter] = field(default_factory=list)  # of the response's tool calls

    # What has happened so far.
    route: Route | None = None
    attempts: list[Attempt] = field(default_factory=list)  # not those of Reeve's own requests
    outcome: SyntheticResponse | RefusalError | None = None  # if no model answered
    is_complete: bool = False  # stays False if the client hangs up
    rows: list[Row] = field(default_factory=list)
    fallback_rows: set[int] = field(default_factory=set)  # the `n` of those that a fallback served

    @property
    def chains(self) -> Chains:
        return self.router.chains

    @property
    def requested(self) -> Target:
        return self.router.requested

    def new_row(self, kind: RequestKind, requested: Target) -> partial[Row]:
        """The next row, with the fields that all of this request's rows share."""
        return partial(
            Row,
            req=self.id,
            n=len(self.rows) + 1,
            session=self.caller.session,
            parent=self.caller.parent,
            agent=self.agent,
            kind=kind,
            asked=requested.ref if requested.model is not None else None,
        )

    def emit(self, row: Row) -> None:
        """Hand a finished row to every consumer. A fault in one does not keep it from the rest."""
        self.rows.append(row)
        for consumer in self.consumers:
            try:
                consumer(row, self)
            except Exception:
                logger.exception("Reeve: a consumer of rows failed")

    def emit_own(self, code: int, detail: str, model: str | None, tools: list[str]) -> None:
        """The row of a response that no model gave."""
        milliseconds = round((asyncio.get_running_loop().time() - self.deadline.arrived) * 1000)
        row = self.new_row(self.kind, self.requested)(
            provider=OWN_PROVIDER,
            model=model,
            dialect=self.requested.dialect.name,
            status="ok" if code == 200 else "error",
            code=code,
            detail=detail,
            first_output_ms=milliseconds if code == 200 else None,
            latency_ms=milliseconds,
            tools=tools,
        )
        self.emit(row)
