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
from ..fallback.targets import Outgoing, Target
from ..fallback.walk import Job, Walk
from ..opencode.caller import PATIENCE_SECONDS, Caller, Kind
from ..raven import history
from ..raven.child import Child
from ..raven.envelopes import SEEK
from ..raven.model import job_for
from ..raven.redirects import Redirector, Turn
from .advice import advise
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
        self._sent = incoming.sent
        self._redirector: Redirector | None = None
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
        if reply := await self._raven(request):
            return reply
        route, caller = self._router.route(), self._caller
        provenance = await Provenance.of(self._gate.store, request, caller.session, self._asked)
        letters = Letters(request, self._sent, provenance)

        def on_start(attempt: Attempt) -> None:
            if caller.session and caller.kind == "turn":
                self._gate.agent_names.watch(caller.session, attempt.reader.calls)

        def on_end(attempt: Attempt) -> None:
            self._ended(attempt, route, caller.kind)
            if attempt.committed and caller.kind != "title":
                provenance.note(attempt.target, attempt.reader, attempt.outlet.translated_call)

        is_blind = len(route.targets) > 1 and unseen_modality(self._asked, request, self._asked)
        return replace(
            self._job(route, client),
            outgoing_for=letters.to,
            on_start=on_start,
            on_end=on_end,
            rewriter=self._redirector,
            doubts_asked=letters.is_mended or bool(is_blind),
        )

    def _untouched(self, trouble: str, client: Client) -> Job | WholeReply:
        """The request as it came. For a tier there is nowhere to send that."""
        if not self._asked.is_tier:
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

    async def _raven(self, request: Request) -> WholeReply | None:
        """Reeve's own reply to a carried call's child. Any other request is made ready to send."""
        gate, caller, settings = self._gate, self._caller, self._setup.raven
        self._record.agent = await gate.agent_names.of(caller)
        turn = Turn(request, caller, self._record.agent, self._asked, self._sent)
        child = Child(settings, self._router, gate.raven_memory, gate.kept_results, self._ask_raven)
        if caller.parent and (played := await child.play(turn)):
            self._record.own_reply(played)
            return WholeReply.of(200, *self._incoming.dialect.reply(played.answer, request))
        if request.may_hold(SEEK):
            await self._restore_history(request)
        if caller.kind == "turn":
            self._redirector = Redirector(turn, settings, self._chains.registry, gate.raven_memory)
        return None

    async def _restore_history(self, request: Request) -> None:
        restored = await history.restore(request, self._gate.kept_results)
        if restored.changed:
            self._sent = self._sent.with_body(dumps(request.body))
        if self._caller.session:
            self._gate.raven_memory.session(self._caller.session).learn_from(restored)

    async def _ask_raven(self, route: Route, question: str, sent: Outgoing) -> str | None:
        job = job_for(route, question, sent, lambda it: self._ended(it, route, "raven"))
        attempt = await self._walk(job)
        return None if attempt.failure else attempt.reader.text

    async def _walk(self, job: Job) -> Attempt:
        gate = self._gate
        return await Walk(job, gate.upstream, gate.cooldowns, self._chains.settings.policy).run()

    def _ended(self, attempt: Attempt, route: Route, kind: Kind) -> None:
        self._record.attempt(attempt, route, kind)
        if attempt.target.in_free_lane and not attempt.aborted:
            self._gate.free_lane.note(attempt.target, attempt.failure, self._chains.settings.free)
