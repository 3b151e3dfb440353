"""Refuses a request when a budget is spent, and reserves its cost while it is in flight."""

import logging
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from ..fallback.attempt import Attempt
from ..fallback.loop import FallbackRequest
from ..ledger.row import Row, Tokens
from ..pipeline.step import Step
from ..transport.messages import HttpRequest
from .budgets import Budgets, unpriced_warning
from .estimates import Estimates

logger = logging.getLogger(__name__)


@dataclass
class EnforceBudgets(Step):
    on_error = "skip"
    sees_own_requests = True
    budgets: Budgets
    estimates: Estimates
    sizes: dict[Attempt, int] = field(default_factory=dict)  # of what each attempt sent

    def applies(self) -> bool:
        return True

    def around_send(self, job: FallbackRequest) -> AbstractAsyncContextManager[None]:
        ctx, limits = self.ctx, self.ctx.chains.settings.limits

        def most_usd() -> float:
            size, cap = self._received_size(), job.request.max_output if job.request else None
            return max(self.estimates.most_usd(target, size, cap) for target in job.route.targets)

        return self.budgets.reserved(limits, ctx.root_session, most_usd, ctx.deadline.send_by)

    def on_send(self, attempt: Attempt, http: HttpRequest) -> HttpRequest:
        if "content-encoding" not in http.headers:
            self.sizes[attempt] = len(http.body)
        return http

    def on_attempt(self, attempt: Attempt, row: Row) -> None:
        target, size = attempt.target, self.sizes.get(attempt) or self._received_size()
        session = row.session if row.kind == "turn" else None
        if attempt.aborted and (attempt.code or 200) < 300:  # the provider bills it all the same
            usage = self.estimates.of_aborted(target, session, size, attempt.reader)
            row.tokens, row.cost_usd, row.estimated = Tokens.of(usage), target.cost_usd(usage), True
            row.add_detail("tokens and cost are estimated")
        elif row.status == "ok":
            self.estimates.note_response(target, session, size, attempt.reader.usage)
            if row.cost_usd is None and not (target.credential.subscription or target.is_free):
                self._warn_of_unpriced(target.ref)

    def _received_size(self) -> int:
        return self.ctx.request.received_size or len(self.ctx.received.body)

    def _warn_of_unpriced(self, ref: str) -> None:
        warning = unpriced_warning(self.ctx.chains.settings.limits, ref)
        if warning and (self.ctx.caller.run, ref) not in self.budgets.unpriced:
            self.budgets.unpriced[self.ctx.caller.run, ref] = warning
            logger.warning("Reeve: %s", warning)
