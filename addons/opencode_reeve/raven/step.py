"""All that Raven does to one request, in order."""

from dataclasses import dataclass, field, replace
from itertools import islice

from ..dialects import SyntheticResponse, ToolUse
from ..fallback.route import Route
from ..jsonio import dumps
from ..ledger.row import Redirect
from ..opencode import transcript
from . import prompts, search_subagent
from .encoding import SEEK, call_in, question_in
from .history import History
from .in_place import InPlace
from .large_results import LargeResultStore
from .model import RavenModel
from .redirects import Redirector
from .saving import Saving
from .searches import Searches
from .sessions import RavenSession, RavenSessions
from .turn import RavenTurn

_CHECKPOINT_PASSAGES = 4
_OFFER_BYTES = len(dumps(prompts.SEEK_TOOL))


@dataclass
class RavenStep:
    turn: RavenTurn
    agent: str | None
    model: RavenModel
    memory: RavenSessions
    kept: LargeResultStore
    changed: bool = False  # the request's body is no longer the client's
    redirector: Redirector | None = None
    saving: Saving | None = None
    redirects: list[Redirect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        settings, caller = self.model.settings, self.turn.caller
        self._searches = Searches(settings)
        self._question = question_in(caller.task)
        agent = (self.agent or "").lower()
        self.is_raven = bool(self._question) or agent == "raven" or caller.is_ravens_agent
        is_excluded = self.is_raven or agent in map(str.lower, settings.exclude_agents)
        self._is_on = settings.enabled and not is_excluded and caller.kind != "title"

    @property
    def is_ravens_own_subagent(self) -> bool:
        return bool(self._question or call_in(self.turn.caller.task))

    @property
    def is_pending_search(self) -> bool:
        """Whether this is the subagent of a call that Reeve has found fit to be carried."""
        caller = self.turn.caller
        return (caller.parent, caller.task) in self.memory.pending_searches

    async def play(self) -> SyntheticResponse | None:
        """Reeve's own response, if the request is from the subagent of a carried call."""
        return await search_subagent.play(
            self.turn.request, self.turn.caller, self.memory, self.kept, self.model
        )

    async def prepare(self) -> None:
        """Edit the request for its model."""
        turn, request, session = self.turn, self.turn.request, self.turn.session
        history = History(request, session)
        uses = request.uses if session or request.raw_contains(SEEK) else []
        new_results = request.new_tool_results() if session else []
        as_run = [use for use in new_results if self._searches.may_be_one(use.name)]
        await history.restore_calls(uses, self.kept)
        # A compaction request has a transcript, as has the checkpoint that then opens a history.
        opening = islice(request.text_parts(), _CHECKPOINT_PASSAGES)
        if turn.caller.kind == "compaction" or any(
            transcript.CALL_LABEL in part.text for part in opening
        ):
            history.restore_transcripts()
        if self._is_on:
            self.redirector = Redirector(turn, self._searches, self.memory)
        if session:
            await self._in_place(
                InPlace(history, uses, session, self._searches), new_results, as_run
            )
            added = self._introduce(session)
            self.saving = Saving(session, self._searches, old_bytes=-added)
            self.saving.count(history.spared, uses, new_results)
            self.changed = bool(added)
        self.changed |= self._brief_raven(uses) or history.changed

    async def swap(self) -> Route | None:
        """Raven's own turns go to its cheap model, unless the user gave its agent a model."""
        turn, report = self.turn, self.turn.caller.report
        agent = report.agents.get(self.agent or "") if report else None
        if not (self.is_raven and agent and not agent.model and turn.caller.kind == "turn"):
            return None
        model = replace(self.model, router=replace(self.model.router, request=turn.request))
        return next(iter(model.routes()), None)

    async def _in_place(
        self, in_place: InPlace, new_results: list[ToolUse], as_run: list[ToolUse]
    ) -> None:
        in_place.apply_replacements()
        if any(use.name == SEEK for use in new_results):
            parent = self.turn.caller.session
            in_place.check_reports(
                new_results,
                {q: texts for (p, q), texts in self.memory.evidence.items() if p == parent},
            )
        if self._is_on and as_run:
            await in_place.condense(as_run, self.turn.goal, self.model)
        self.redirects, self.notes = in_place.redirects, in_place.notes

    def _introduce(self, session: RavenSession) -> int:
        """Tell the model of Raven, the same on every turn. Returns the bytes that this adds."""
        turn, added = self.turn, 0
        if self.redirector is None or not any(map(self._searches.is_named, turn.tools)):
            return 0
        # Once offered, it stays: a change in the tools would cost the prompt cache.
        if session.offers_questions is None and turn.subagent_tool:
            session.offers_questions = bool(self.redirector.subagent_for_questions())
        is_offered = session.offers_questions and turn.subagent_tool and SEEK not in turn.tools
        if is_offered:
            turn.request.add_tool(prompts.SEEK_TOOL)
            added += _OFFER_BYTES
        if turn.caller.parent:
            line = (
                prompts.GUIDANCE
                if is_offered or SEEK in turn.tools
                else prompts.GUIDANCE_WITHOUT_TOOL
            )
            turn.request.add_instructions(line)
            added += len(line)
        return added

    def _brief_raven(self, uses: list[ToolUse]) -> bool:
        request, caller = self.turn.request, self.turn.caller
        own = self.model.settings.instructions if self.is_raven and caller.session else ""
        if own:
            request.add_instructions(own)
        if self._question and caller.parent:
            form = "" if caller.is_ravens_agent else f"\n\n{prompts.ANSWER_FORM}"
            next(request.text_parts()).text = self._question + form
            evidence = [f"{use.call and use.call.arguments}\n{use.result}" for use in uses]
            self.memory.evidence[caller.parent, self._question] = evidence
        return bool(own or self._question)
