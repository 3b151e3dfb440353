"""One request's way through the gate.

request:   recognise > raven > route > send
response:  judge > commit > redirect > client > ledger
"""

import logging
from dataclasses import replace

from ..dialects import Request
from ..dialects.jsonio import dumps
from ..fallback.attempt import Attempt
from ..fallback.chains import Route
from ..fallback.client import Client, WholeReply
from ..fallback.targets import Outgoing, Target
from ..fallback.verdicts import Action
from ..fallback.walk import Job, Walk
from ..opencode.caller import PATIENCE_SECONDS, Caller
from ..providers.small_models import small_model
from ..raven import history
from ..raven.child import Child
from ..raven.envelopes import SEEK
from ..raven.model import job_for
from ..raven.redirects import Redirector, Turn
from .advice import chain_example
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
        request = incoming.request
        self._caller = Caller(incoming.sent.headers, request)
        model = request.model if request else None
        base_url = incoming.dialect.base_of(incoming.sent.url)
        if self._caller.provider:
            gate.provider_names[base_url] = self._caller.provider
        called = gate.provider_names.get(base_url) if self._caller.session else None
        self._asked = self._chains.asked(incoming.sent, incoming.dialect, model, called)
        self._record = Record(gate.ledger, self._caller, self._asked)
        if request is None:
            self._record.notes.append("unparsed request, passed through")

    async def serve(self, client: Client) -> None:
        route = Route([self._asked])
        try:
            if request := self._incoming.request:
                if reply := await self._raven(request):
                    await client.send(reply)
                    return
                route = self._chains.route(self._asked, request)
        except Exception:
            logger.exception("Reeve: a feature failed, so this request goes through as it came")
            self._record.notes.append("a fault in Reeve, passed through")
            self._sent, self._redirector = self._incoming.sent, None
        await self._send(route, client)

    async def _raven(self, request: Request) -> WholeReply | None:
        """Reeve's own reply to a carried call's child. Any other request is made ready to send."""
        gate, caller, settings = self._gate, self._caller, self._setup.raven
        self._record.agent = await gate.agent_names.of(caller)
        turn = Turn(request, caller, self._record.agent, self._asked, self._sent)
        child = Child(settings, self._chains, gate.raven_memory, gate.kept_results, self._ask_raven)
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
            headers = self._sent.headers.copy()
            headers.popall("content-encoding", None)
            self._sent = replace(self._sent, headers=headers, body=dumps(request.body))
        if self._caller.session:
            self._gate.raven_memory.session(self._caller.session).learn_from(restored)

    async def _send(self, route: Route, client: Client) -> None:
        request, session = self._incoming.request, self._caller.session

        def outgoing_for(target: Target) -> Outgoing:
            if target is self._asked or request is None:
                return self._sent
            body = request.body_for(target.model or "", target.limit.output)
            return target.outgoing(body, self._sent, request)

        def on_start(attempt: Attempt) -> None:
            if session and self._caller.kind == "turn":
                self._gate.agent_names.watch(session, attempt.reader.calls)

        job = Job(
            route.targets,
            outgoing_for,
            stream=request is not None and request.stream,
            client=client,
            on_start=on_start,
            on_end=lambda attempt: self._record.attempt(attempt, route, self._caller.kind),
            session=session,
            rewriter=self._redirector,
            patience_seconds=PATIENCE_SECONDS if session else None,
        )
        attempt = await self._walk(job)
        if attempt.failure and attempt.failure.action not in (Action.CLIENT, Action.LARGER_WINDOW):
            self._advise(route, attempt.failure.reason)

    async def _ask_raven(self, route: Route, question: str, sent: Outgoing) -> str | None:
        job = job_for(route, question, sent, lambda it: self._record.attempt(it, route, "raven"))
        attempt = await self._walk(job)
        return None if attempt.failure else attempt.reader.text

    async def _walk(self, job: Job) -> Attempt:
        gate = self._gate
        return await Walk(job, gate.upstream, gate.cooldowns, self._chains.settings.policy).run()

    def _advise(self, route: Route, reason: str) -> None:
        asked, gate = self._asked, self._gate
        for skipped in route.skipped:
            if gate.is_first(skipped):
                logger.warning("Reeve: %s could not fall back on %s", asked.ref, skipped)
        if route.chain is None and asked.model and gate.is_first(f"no chain for {asked.provider}"):
            other = small_model(self._chains.registry, asked.provider, asked.model)
            example = chain_example(gate.config_file, asked.provider, other)
            logger.warning("Reeve: %s failed (%s) and has no chain. %s", asked.ref, reason, example)
