"""One request's way through the gate.

request:   recognise > limits > raven > route > (translate) > send
response:  judge > commit > (translate) > redirect > client > ledger
"""

import asyncio
import logging
import math
from dataclasses import replace

from ..app.config import Config
from ..app.gate import Gate
from ..crew.permissions import permission_conflict
from ..crew.step import CrewStep
from ..dialects import Request, SyntheticResponse
from ..fallback.attempt import Attempt, Rewriter
from ..fallback.deadlines import ClientTimeout
from ..fallback.loop import FallbackLoop, FallbackRequest
from ..fallback.masking import masked
from ..fallback.request_builder import RequestBuilder
from ..fallback.route import Route
from ..fallback.router import NoRouteError, Router
from ..fallback.signatures import SignatureOrigins
from ..fallback.skip_reasons import unsupported_modality
from ..fallback.targets import Target
from ..jsonio import dumps
from ..ledger.totals import Totals
from ..limits.budgets import BudgetBusyError, BudgetSpentError, unpriced_warning
from ..limits.estimates import output_cap
from ..opencode.caller import Caller, RequestKind
from ..opencode.subagents import Dispatch
from ..raven.model import RavenModel
from ..raven.step import RavenStep
from ..raven.turn import RavenTurn
from ..transport.messages import BufferedResponse, ClientConnection, HttpRequest
from .advice import advise
from .commands import answer_command
from .recognition import Incoming
from .record import RowBuilder
from .rewriters import Rewriters

logger = logging.getLogger(__name__)


class Exchange:
    @classmethod
    async def of(cls, gate: Gate, incoming: Incoming) -> "Exchange":
        arrived = asyncio.get_running_loop().time()
        caller = Caller(incoming.sent.headers, incoming.request, incoming.origin)
        timeout = ClientTimeout(
            arrived, gate.client_timeout_seconds if caller.session else math.inf
        )
        config = await gate.projects.config_for(caller, gate.config)
        return cls(gate, incoming, caller, config, timeout)

    def __init__(
        self, gate: Gate, incoming: Incoming, caller: Caller, config: Config, timeout: ClientTimeout
    ) -> None:
        self._gate = gate
        self._setup = config  # one version, from start to end
        self._chains = config.chains
        self._incoming = incoming
        self._caller = caller
        self._timeout = timeout
        self._kind: RequestKind = (
            caller.kind
        )  # of its rows, apart from those of Raven's own questions
        self._requested = self._addressee()
        self._router = Router(
            self._chains, gate.free_pool, self._requested, from_opencode=bool(self._caller.session)
        )
        self._crew: CrewStep | None = None
        self._origins: SignatureOrigins | None = None
        self._attempt: Attempt | None = None
        self.record = RowBuilder(gate.ledger, self._caller, self._requested)

    async def serve(self, client: ClientConnection) -> None:
        hung_up, open_records = True, self._gate.open_records
        open_records[self.record.id] = self.record
        try:
            prepared = await self._prepared(client)
            await (
                self._send(prepared)
                if isinstance(prepared, FallbackRequest)
                else client.send(prepared)
            )
            hung_up = False
        finally:
            del open_records[self.record.id]
            if self._gate.is_closing:
                self._gate.subagents.close()  # it is not opencode that has hung up
            if self._crew:
                self._crew.finish(hung_up=hung_up)
            # These lead back here, and would keep the conversation until the collector came.
            self.record.raven = self._attempt = self._crew = None

    @property
    def _root(self) -> str | None:
        return self._crew.root if self._crew else None

    def _addressee(self) -> Target:
        incoming, names = self._incoming, self._gate.provider_names
        model = incoming.request.model if incoming.request else None
        if incoming.to_reeve:
            return self._chains.tier(model, incoming.dialect)
        base_url = incoming.dialect.base_of(incoming.sent.url)
        if self._caller.provider:
            names[base_url] = self._caller.provider
        called = names.get(base_url) if self._caller.session else None
        return self._chains.requested(incoming.sent, incoming.dialect, model, called)

    async def _prepared(self, client: ClientConnection) -> FallbackRequest | BufferedResponse:
        request = self._incoming.request
        if request is None:
            return self._untouched("unparsed request", client)
        try:
            return await self._prepare(request, client)
        except NoRouteError as error:
            return self._refusal(error.status, error.cause, str(error))
        except BudgetSpentError as error:
            return self._refusal(424, error.cause, f"Reeve: {error}")
        except Exception:
            logger.exception("Reeve: a feature failed, so this request goes through as it came")
            return self._untouched("a fault in Reeve", client)

    async def _prepare(
        self, request: Request, client: ClientConnection
    ) -> FallbackRequest | BufferedResponse:
        gate, caller, record = self._gate, self._caller, self.record
        await gate.store.catch_up()
        record.agent = gate.agent_names.of(caller)
        origins = await SignatureOrigins.of(gate.store, request, caller.session, self._requested)
        self._origins = origins
        if played := await answer_command(gate, self._setup, caller):
            return self._own_response(played, request)
        raven = await self._raven_step(request)
        crew = self._crew = await self._crew_step(request, raven)
        if not raven.is_pending_search and (reason := permission_conflict(caller)):
            return self._refusal(424, reason, f"Reeve: {reason}.")
        connection = self._incoming.connection
        if crew and (played := await crew.admit(self._requested.ref, connection, self._timeout)):
            return self._own_response(played, request)
        await gate.budgets.check(self._chains.settings.limits, self._root)
        if played := await raven.play():
            return self._own_response(played, request)
        await raven.prepare()
        if crew:
            await crew.prepare(record.agent)
            record.notes += crew.notes
        record.raven = raven
        return await self._job_for(request, raven, origins, client)

    async def _job_for(
        self,
        request: Request,
        raven: RavenStep,
        origins: SignatureOrigins,
        client: ClientConnection,
    ) -> FallbackRequest:
        caller, crew, sent = self._caller, self._crew, self._incoming.sent
        router = replace(
            self._router, request=request, extra_fallbacks=crew.fallbacks if crew else []
        )
        route = router.route(ahead=await raven.swap())
        if raven.changed or (crew and crew.changed):
            sent = sent.with_body(dumps(request.body))
        letters = RequestBuilder(request, sent, origins)
        self._kind = "raven" if raven.is_raven and caller.kind == "turn" else caller.kind

        def on_start(attempt: Attempt) -> None:
            self._attempt, self.record.trying = attempt, attempt.target.ref
            if caller.session and caller.kind == "turn":
                self._gate.agent_names.watch(caller.session, attempt.reader.calls)

        def on_end(attempt: Attempt) -> None:
            if crew:
                crew.attempted(attempt)
            if attempt.committed and caller.kind != "title":
                origins.note(attempt.target, attempt.reader, attempt.output.translated_call)

        watchers: list[Rewriter | None] = [crew.status_calls if crew else None, raven.redirector]
        is_blind = len(route.targets) > 1 and unsupported_modality(
            self._requested, request, self._requested
        )
        return replace(
            self._plain_job(route, client),
            outgoing_for=letters.to,
            on_start=on_start,
            on_end=on_end,
            rewriter=Rewriters([watcher for watcher in watchers if watcher]),
            is_subagent=bool(caller.parent or (crew and crew.subagent)),
            fall_back_on_400=letters.was_modified or bool(is_blind),
        )

    async def _send(self, job: FallbackRequest) -> None:
        crew = self._crew
        try:
            async with asyncio.timeout(crew.seconds_left if crew else None):
                advise(self._gate, job.route, await self._walk(job, self._kind))
        except BudgetSpentError as error:
            await job.client.send(self._refusal(424, error.cause, f"Reeve: {error}"))
        except BudgetBusyError:
            cause = "the rest of the budget is reserved for requests under way"
            self.record.refusal(503, cause)
            await job.client.send(
                BufferedResponse.error(self._requested.dialect, 503, f"Reeve: {cause}.")
            )
        except TimeoutError:
            closing = crew.time_up() if crew else None
            if closing and job.request and not (self._attempt and self._attempt.committed):
                await job.client.send(self._own_response(closing, job.request))
            else:
                job.client.abort()  # opencode asks again, and gets the closing response then

    def _untouched(
        self, trouble: str, client: ClientConnection
    ) -> FallbackRequest | BufferedResponse:
        """The request as it came. For a tier there is nowhere to send that."""
        if not self._requested.is_tier:
            self.record.raven = None
            self.record.notes.append(f"{trouble}, passed through")
            return self._plain_job(Route(self._requested, [self._requested]), client)
        if self._incoming.request:
            return self._refusal(
                500, trouble, "Reeve failed on this request; its log has the cause."
            )
        return self._refusal(400, trouble, 'Reeve: the body must be a JSON object with a "model".')

    def _plain_job(self, route: Route, client: ClientConnection) -> FallbackRequest:
        request, caller = self._incoming.request, self._caller
        return FallbackRequest(
            route,
            lambda target: self._incoming.sent,
            stream=request is not None and request.stream,
            client=client,
            request=request,
            session=caller.session,
            timeout=self._timeout if caller.session else None,
        )

    def _own_response(self, played: SyntheticResponse, request: Request) -> BufferedResponse:
        self.record.own_response(played)
        if self._origins and played.stays_in_history:
            self._origins.note_foreign_turn()
        return BufferedResponse.of(200, *self._incoming.dialect.response(played.answer, request))

    def _refusal(self, status: int, cause: str, message: str) -> BufferedResponse:
        self.record.refusal(status, cause)
        if self._crew:
            self._crew.refused(cause)
        code = "model_not_found" if status == 404 else None
        return BufferedResponse.final_error(self._requested.dialect, status, message, code)

    async def _raven_step(self, request: Request) -> RavenStep:
        gate, sent = self._gate, self._incoming.sent
        session = await gate.raven_memory.session_of(self._caller)
        model = RavenModel(
            self._setup.raven,
            self._router,
            sent,
            self._ask_raven,
            gate.is_first_time,
            self._timeout.send_by,
        )
        turn = RavenTurn(request, self._caller, self._requested, sent, session)
        return RavenStep(turn, self.record.agent, model, gate.raven_memory, gate.large_results)

    async def _crew_step(self, request: Request, raven: RavenStep) -> CrewStep | None:
        gate, caller, dispatch = self._gate, self._caller, None
        if caller.session is None:
            return None
        if caller.parent and not raven.is_ravens_own_subagent:
            unseen = Dispatch(self.record.agent or "", caller.task or "")
            dispatch = gate.agent_names.dispatch_of(caller) or unseen
        crew = await CrewStep.begin(request, caller, gate.subagents, gate.store, dispatch)
        crew.note_work()
        return crew

    async def _ask_raven(self, job: FallbackRequest) -> Attempt:
        try:
            return await self._walk(job, "raven")
        except (BudgetSpentError, BudgetBusyError) as error:
            raise TimeoutError from error  # the result passes raw, as when no answer comes

    async def _walk(self, job: FallbackRequest, kind: RequestKind) -> Attempt:
        gate, sent, registry = self._gate, self._incoming.sent, self._chains.registry
        job = replace(job, outgoing_for=masked(job.outgoing_for, self._requested, sent, registry))
        settings, request = self._chains.settings, self._incoming.request
        size = request.received_size if request else len(sent.body)

        def outgoing_for(target: Target) -> HttpRequest:
            nonlocal size
            outgoing = job.outgoing_for(target)
            size = size if "content-encoding" in outgoing.headers else len(outgoing.body)
            return outgoing

        def on_end(attempt: Attempt) -> None:
            self._ended(attempt, job.route, kind, size)
            job.on_end(attempt)

        def most_usd() -> float:
            cap = output_cap(job.request)
            return max(gate.estimates.most_usd(target, size, cap) for target in job.route.targets)

        async with gate.budgets.reserved(
            settings.limits, self._root, most_usd, self._timeout.send_by
        ):
            measured = replace(job, outgoing_for=outgoing_for, on_end=on_end)
            return await FallbackLoop(
                measured, gate.upstream, gate.cooldowns, settings.policy
            ).run()

    def _ended(self, attempt: Attempt, route: Route, kind: RequestKind, size: int) -> None:
        """`size` is that of the request which the attempt sent."""
        gate, caller, target = self._gate, self._caller, attempt.target
        session = caller.session if kind == "turn" else None
        is_billed = attempt.aborted and (attempt.code or 200) < 300
        estimate = (
            gate.estimates.of_aborted(target, session, size, attempt.reader) if is_billed else None
        )
        row = self.record.attempt(attempt, route, kind, estimate)
        totals = gate.totals_of(caller.report.run if caller.report else "")
        totals.add(row, is_fallback=target is not route.targets[0])
        if row.status == "ok":
            gate.estimates.note_response(target, session, size, attempt.reader.usage)
            if row.cost_usd is None and not (target.credential.subscription or target.is_free):
                self._warn_of_unpriced(target, totals)
        if row.cost_usd:
            gate.budgets.spend(row.cost_usd, self._root)
        if self._crew:
            self._crew.count(row)
        if target.in_free_pool and not attempt.aborted:
            gate.free_pool.note(target, attempt.failure, self._chains.settings.free)

    def _warn_of_unpriced(self, target: Target, totals: Totals) -> None:
        warning = unpriced_warning(self._chains.settings.limits, target.ref)
        if warning and warning not in totals.warnings:
            totals.warnings.append(warning)
            if self._gate.is_first_time(warning):
                logger.warning("Reeve: %s", warning)
