"""One request's way through the gate.

request:   recognise > raven > route > (translate) > send
response:  judge > commit > (translate) > redirect > client > ledger
"""

import logging
from dataclasses import replace

from ..dialects import Request
from ..dialects.jsonio import dumps
from ..fallback.attempt import Attempt
from ..fallback.client import Client, WholeReply
from ..fallback.fitness import unseen_modality
from ..fallback.letters import Letters
from ..fallback.provenance import Provenance
from ..fallback.route import Route
from ..fallback.router import NoRouteError, Router
from ..fallback.targets import Target
from ..fallback.walk import Job, Walk
from ..opencode.caller import PATIENCE_SECONDS, Caller, Kind
from ..raven.model import RavenModel
from ..raven.step import RavenStep
from ..raven.turn import Turn
from .advice import advise
from .commands import answer_command
from .gate import Gate
from .recognition import Incoming
from .record import Record

logger = logging.getLogger(__name__)


class Exchange:
    def __init__(self, gate: Gate, incoming: Incoming) -> None:
        self._gate = gate
        self._setup = gate.setup  # one version of the settings, from start to end
        self._chains = self._setup.chains
        self._incoming = incoming
        self._caller = Caller(incoming.sent.headers, incoming.request)
        self._asked = self._addressee()
        self._router = Router(
            self._chains, gate.free_lane, self._asked, incoming.request, bool(self._caller.session)
        )
        self._record = Record(gate.ledger, self._caller, self._asked)

    async def serve(self, client: Client) -> None:
        request = self._incoming.request
        try:
            prepared = await self._prepare(request, client) if request else None
            trouble = "unparsed request"
        except NoRouteError as error:
            prepared = self._refusal(error.status, error.cause, str(error))
        except Exception:
            logger.exception("Reeve: a feature failed, so this request goes through as it came")
            prepared, trouble = None, "a fault in Reeve"
        prepared = prepared or self._untouched(trouble, client)
        if isinstance(prepared, WholeReply):
            await client.send(prepared)
        else:
            advise(self._gate, prepared.route, await self._walk(prepared))

    def _addressee(self) -> Target:
        incoming, names = self._incoming, self._gate.provider_names
        model = incoming.request.model if incoming.request else None
        if incoming.to_reeve:
            return self._chains.tier(model, incoming.dialect)
        base_url = incoming.dialect.base_of(incoming.sent.url)
        if self._caller.provider:
            names[base_url] = self._caller.provider
        called = names.get(base_url) if self._caller.session else None
        return self._chains.asked(incoming.sent, incoming.dialect, model, called)

    async def _prepare(self, request: Request, client: Client) -> Job | WholeReply:
        gate, caller, record = self._gate, self._caller, self._record
        record.agent = await gate.agent_names.of(caller)
        provenance = await Provenance.of(gate.store, request, caller.session, self._asked)
        raven = await self._raven_step(request)
        if played := await answer_command(gate, caller) or await raven.play():
            record.own_reply(played)
            if caller.parent is None and caller.kind == "turn":
                provenance.note_foreign_turn()
            return WholeReply.of(200, *self._incoming.dialect.reply(played.answer, request))
        await raven.prepare()
        record.raven = raven
        route = self._router.route(ahead=await raven.swap())
        kind: Kind = "raven" if raven.is_raven and caller.kind == "turn" else caller.kind
        sent = self._incoming.sent
        letters = Letters(
            request, sent.with_body(dumps(request.body)) if raven.changed else sent, provenance
        )

        def on_start(attempt: Attempt) -> None:
            if caller.session and caller.kind == "turn":
                self._gate.agent_names.watch(caller.session, attempt.reader.calls)

        def on_end(attempt: Attempt) -> None:
            self._ended(attempt, route, kind)
            if attempt.committed and caller.kind != "title":
                provenance.note(attempt.target, attempt.reader, attempt.outlet.translated_call)

        is_blind = len(route.targets) > 1 and unseen_modality(self._asked, request, self._asked)
        return replace(
            self._job(route, client),
            outgoing_for=letters.to,
            on_start=on_start,
            on_end=on_end,
            rewriter=raven.redirector,
            doubts_asked=letters.is_mended or bool(is_blind),
        )

    def _untouched(self, trouble: str, client: Client) -> Job | WholeReply:
        """The request as it came. For a tier there is nowhere to send that."""
        if not self._asked.is_tier:
            self._record.raven = None
            self._record.notes.append(f"{trouble}, passed through")
            return self._job(Route(self._asked, [self._asked]), client)
        if self._incoming.request:
            return self._refusal(
                500, trouble, "Reeve failed on this request; its log has the cause."
            )
        return self._refusal(400, trouble, 'Reeve: the body must be a JSON object with a "model".')

    def _refusal(self, status: int, cause: str, message: str) -> WholeReply:
        self._record.refusal(status, cause)
        code = "model_not_found" if status == 404 else None
        return WholeReply.final_error(self._asked.dialect, status, message, code)

    def _job(self, route: Route, client: Client) -> Job:
        request, caller = self._incoming.request, self._caller
        return Job(
            route,
            lambda target: self._incoming.sent,
            stream=request is not None and request.stream,
            client=client,
            on_end=lambda attempt: self._ended(attempt, route, caller.kind),
            request=request,
            session=caller.session,
            patience_seconds=PATIENCE_SECONDS if caller.session else None,
        )

    async def _raven_step(self, request: Request) -> RavenStep:
        gate, sent = self._gate, self._incoming.sent
        session = await gate.raven_memory.session_of(self._caller)
        router = replace(self._router, request=None)
        model = RavenModel(self._setup.raven, router, sent, self._ask_raven, gate.is_first)
        turn = Turn(request, self._caller, self._asked, sent, session)
        return RavenStep(turn, self._record.agent, model, gate.raven_memory, gate.kept_results)

    async def _ask_raven(self, job: Job) -> Attempt:
        return await self._walk(replace(job, on_end=lambda it: self._ended(it, job.route, "raven")))

    async def _walk(self, job: Job) -> Attempt:
        gate = self._gate
        return await Walk(job, gate.upstream, gate.cooldowns, self._chains.settings.policy).run()

    def _ended(self, attempt: Attempt, route: Route, kind: Kind) -> None:
        self._record.attempt(attempt, route, kind)
        if attempt.target.in_free_lane and not attempt.aborted:
            self._gate.free_lane.note(attempt.target, attempt.failure, self._chains.settings.free)
