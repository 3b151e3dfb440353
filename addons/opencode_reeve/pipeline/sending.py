"""The only way to a provider, for a client's request and for Reeve's own."""

from contextlib import AsyncExitStack, suppress
from functools import partial

from ..fallback.attempt import Attempt
from ..fallback.loop import FallbackLoop, FallbackRequest
from ..fallback.targets import Route
from ..ledger.row import Row, Tokens
from ..opencode.caller import RequestKind
from ..transport.messages import HttpRequest, RefusalError
from .context import Context


async def send(ctx: Context, job: FallbackRequest, own_kind: RequestKind | None = None) -> Attempt:
    """Try the job's targets, emit a row for each attempt, and return the last attempt.

    `own_kind` marks a request of Reeve's own, and is its rows' kind. Raises RefusalError.
    """
    steps = [step for step in ctx.steps if not step.is_skipped]
    steps = [step for step in steps if step.sees_own_requests] if own_kind else steps

    def build(attempt: Attempt) -> HttpRequest:
        if not own_kind:
            ctx.attempts.append(attempt)
        http = job.build(attempt.target)
        for step in steps:
            with step.guarded():
                http = step.on_send(attempt, http)
        return http

    def on_end(attempt: Attempt) -> None:
        new_row = ctx.new_row(own_kind or ctx.kind, job.route.requested)
        row = _row_of(attempt, job.route, new_row, [] if own_kind else ctx.notes)
        if attempt.committed and attempt.target is not job.route.targets[0]:
            ctx.fallback_rows.add(row.n)
        for step in steps:
            with suppress(RefusalError), step.guarded():  # too late to refuse
                step.on_attempt(attempt, row)
        ctx.emit(row)

    async with AsyncExitStack() as stack:
        for step in steps:
            with step.guarded():
                await stack.enter_async_context(step.around_send(job))
        loop = FallbackLoop(job, ctx.upstream, ctx.cooldowns, ctx.chains.settings)
        return await loop.run(build, on_end)


def _row_of(attempt: Attempt, route: Route, new_row: partial[Row], notes: list[str]) -> Row:
    target, reader, failure = attempt.target, attempt.reader, attempt.failure
    usage, first_output, details = reader.usage, attempt.first_output_seconds, [*notes]
    if attempt.aborted:
        details.append("cancelled before the response was complete")
    if failure:
        details.append(failure.reason + (", after output" if reader.has_output else ""))
    if attempt.number == 1 and (failure or target is not route.requested):
        details += (f"skipped {reason}" for reason in route.skipped)
    if reader.unparsed and not attempt.output.translates:
        details.append("unparsed response, passed through")
    return new_row(
        chain=route.chain,
        provider=target.provider,
        model=target.model,
        dialect=target.dialect.name,
        key=target.credential.name,
        status="aborted" if attempt.aborted else "error" if failure else "ok",
        code=attempt.code,
        detail="; ".join(details) or None,
        first_output_ms=None if first_output is None else round(first_output * 1000),
        latency_ms=round(attempt.seconds * 1000),
        tokens=Tokens.of(usage) if usage else None,
        cost_usd=target.cost_usd(usage),
        tools=[call.name for call in reader.calls],
    )
