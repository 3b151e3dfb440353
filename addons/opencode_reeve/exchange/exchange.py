"""One request's way through the gate: run the steps, choose the targets, send, finish."""

import asyncio
import logging
import math
from contextlib import suppress
from dataclasses import dataclass, replace

from ..app.gate import Gate
from ..fallback.chains import Chains
from ..fallback.deadlines import ClientTimeout
from ..fallback.loop import FallbackRequest
from ..fallback.request_builder import RequestBuilder
from ..fallback.router import Router
from ..fallback.signatures import SignatureOrigins
from ..fallback.skip_reasons import unsupported_modality
from ..fallback.targets import Route, Target
from ..jsonio import dumps
from ..opencode.caller import Caller
from ..pipeline.context import Context
from ..pipeline.sending import send
from ..pipeline.step import InterruptedSendError, SyntheticResponse
from ..transport.messages import BufferedResponse, ClientConnection, RefusalError
from .recognition import Incoming
from .steps import row_consumers, steps_for

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exchange:
    """A client's request and its response. It knows no feature; those are in steps.py."""

    gate: Gate
    ctx: Context

    @classmethod
    async def of(cls, gate: Gate, incoming: Incoming) -> "Exchange":
        arrived = asyncio.get_running_loop().time()
        caller = Caller(incoming.sent.headers, incoming.request, incoming.origin)
        config = await gate.projects.config_for(caller, gate.config)  # the same from start to end
        requested = _requested_target(gate, incoming, caller, config.chains)
        request = incoming.request or incoming.dialect.request({}, "")
        seconds = gate.client_timeout_seconds if caller.session else math.inf
        ctx = Context(
            received=incoming.sent,
            request=request,
            is_readable=incoming.request is not None,
            caller=caller,
            kind=caller.kind,
            connection=incoming.connection,
            deadline=ClientTimeout(arrived, seconds),
            router=Router(config.chains, gate.free_pool, requested, bool(caller.session)),
            origins=SignatureOrigins(request, requested),
            upstream=gate.upstream,
            cooldowns=gate.cooldowns,
            consumers=row_consumers(gate),
        )
        ctx.steps = [step for step in steps_for(ctx, gate, config) if step.applies()]
        return cls(gate, ctx)

    async def serve(self, client: ClientConnection) -> None:
        ctx, gate = self.ctx, self.gate
        gate.open_requests[ctx.id] = ctx
        try:
            await gate.store.catch_up()
            await self._respond(client)
            ctx.is_complete = True
        finally:
            del gate.open_requests[ctx.id]
            gate.stop_subagents_if_closing()
            while ctx.steps:  # emptied, as their reference cycles would keep the body in memory
                with suppress(RefusalError), (step := ctx.steps.pop()).guarded():
                    step.on_finish()
            ctx.rewriters.clear()

    async def _respond(self, client: ClientConnection) -> None:
        ctx = self.ctx
        try:
            for step in ctx.steps:
                with step.guarded():
                    ctx.outcome = await step.on_request()
                if isinstance(ctx.outcome, SyntheticResponse):
                    return await client.send(self._own_response(ctx.outcome))
            await send(ctx, self._job(client))
        except RefusalError as refusal:
            ctx.outcome = replace(refusal)  # without its traceback
            ctx.emit_own(refusal.status, refusal.cause, None, [])
            await client.send(refusal.response(ctx.requested.dialect))
        except InterruptedSendError as interruption:
            if ctx.attempts and ctx.attempts[-1].committed:
                client.abort()  # opencode retries, and the step answers then
            else:
                await client.send(self._own_response(interruption.response))

    def _own_response(self, response: SyntheticResponse) -> BufferedResponse:
        ctx, answer = self.ctx, response.answer
        content_type, body = ctx.requested.dialect.response(answer, ctx.request)
        ctx.outcome = response
        ctx.emit_own(200, response.detail, response.by, [answer.call.name] if answer.call else [])
        return BufferedResponse.of(200, content_type, body)

    def _job(self, client: ClientConnection) -> FallbackRequest:
        """What to send where. Raises RefusalError."""
        ctx, request, requested = self.ctx, self.ctx.request, self.ctx.requested
        http = ctx.received.with_body(dumps(request.body)) if request.edit_count else ctx.received
        job = FallbackRequest(
            Route(requested, [requested]),
            lambda target: http,
            client,
            stream=request.stream,
            request=request,
            session=ctx.caller.session,
            rewriters=ctx.rewriters,
            timeout=ctx.deadline if ctx.caller.session else None,
            is_subagent=bool(ctx.caller.parent or ctx.subagent),
        )
        if not ctx.is_readable:
            message = 'Reeve: the body must be a JSON object with a "model".'
            return self._without_fallback(job, RefusalError(400, "unparsed request", message))
        try:
            router = replace(ctx.router, request=request)
            route = ctx.route = router.route(ctx.first_targets, ctx.extra_fallbacks)
            builder = RequestBuilder(request, http, ctx.origins)
            has_fallback = len(route.targets) > 1
            lacks_modality = has_fallback and unsupported_modality(requested, request, requested)
        except RefusalError:
            raise
        except Exception:
            logger.exception("Reeve failed to choose the targets, so this request has no fallback")
            message = "Reeve failed on this request. Its log has the cause."
            return self._without_fallback(job, RefusalError(500, "a fault in Reeve", message))
        # In these cases a 400 from the requested model need not be the client's fault.
        goes_on = builder.was_modified or bool(lacks_modality)
        return replace(job, route=route, build=builder.build, fall_back_on_400=goes_on)

    def _without_fallback(self, job: FallbackRequest, problem: RefusalError) -> FallbackRequest:
        if self.ctx.requested.is_tier:
            raise problem  # a tier has no address of its own
        self.ctx.notes.append(f"{problem.cause}, passed through")
        return job


def _requested_target(gate: Gate, incoming: Incoming, caller: Caller, chains: Chains) -> Target:
    model = incoming.request.model if incoming.request else None
    if incoming.to_reeve:
        return chains.tier(model, incoming.dialect)
    base_url = incoming.dialect.base_of(incoming.sent.url)
    if caller.provider:
        gate.provider_names[base_url] = caller.provider
    name = gate.provider_names.get(base_url) if caller.session else None
    return chains.requested(incoming.sent, incoming.dialect, model, name)
