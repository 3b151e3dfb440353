"""What Raven does to a request that goes on to a model."""

from dataclasses import dataclass, replace
from itertools import islice

from ..config.raven import RavenSettings
from ..dialects import ToolUse
from ..fallback.attempt import Attempt
from ..jsonio import dumps
from ..ledger.row import Row
from ..opencode import transcript
from ..pipeline.step import Step
from . import prompts
from .encoding import SEEK, question_in
from .history import History
from .in_place import InPlace
from .model import RavenModel
from .redirects import Redirector, goal_of
from .saving import Saving
from .searches import Searches
from .sessions import RavenSession, RavenState

_CHECKPOINT_PARTS = 4
_OFFER_BYTES = len(dumps(prompts.SEEK_TOOL))


@dataclass
class CondenseSearches(Step):
    """Puts the model's own calls back, condenses new results, and redirects the next searches."""

    on_error = "skip"
    state: RavenState
    settings: RavenSettings
    redirector: Redirector | None = None
    in_place: InPlace | None = None
    saving: Saving | None = None

    async def on_request(self) -> None:
        ctx, request, caller, settings = self.ctx, self.ctx.request, self.ctx.caller, self.settings
        searches, agent, question = Searches(settings), ctx.agent or "", question_in(caller.task)
        is_raven = bool(question) or agent.lower() == "raven" or caller.is_ravens_agent
        is_excluded = is_raven or agent.lower() in map(str.lower, settings.exclude_agents)
        session = await self.state.session(caller.session) if caller.session else None
        model = RavenModel(settings, ctx, self.state, ctx.router, ctx.received)
        if settings.enabled and not is_excluded and caller.kind != "title":
            self.redirector = Redirector(ctx, searches, self.state, session)

        uses = request.uses if session or request.raw_contains(SEEK) else []
        new_results = request.new_tool_results() if session else []
        run_in_place = [use for use in new_results if searches.may_be_one(use.name)]
        history = await self._restored_history(uses, session)
        if session:
            self.in_place = InPlace(history, uses, session, searches)
            self.in_place.apply_replacements()
            self.in_place.check_reports(new_results, caller.session or "", self.state.evidence)
            if self.redirector and run_in_place:
                await self.in_place.condense(run_in_place, goal_of(request), model)
            self.saving = Saving(session, searches, old_bytes=-self._add_seek_tool(session))
            self.saving.count(history.bytes_saved, uses, new_results)
        if is_raven:
            self._prepare_ravens_own_turn(question, uses, model)
        ctx.rewriters += [self.redirector] if self.redirector else []

    def on_attempt(self, attempt: Attempt, row: Row) -> None:
        if self.redirector:
            row.redirects, self.redirector.made = self.redirector.made, []
        if row.status == "ok" and self.in_place and self.saving:
            row.add_detail(*self.in_place.notes)
            row.redirects = self.in_place.redirects + row.redirects
            row.saved = self.saving.of(attempt) or row.saved

    async def _restored_history(self, uses: list[ToolUse], session: RavenSession | None) -> History:
        history = History(self.ctx.request, session)
        await history.restore_calls(uses, self.state.large_results)
        # A compaction request has a transcript, as has the checkpoint that then opens a history.
        opening = (part.text for part in islice(self.ctx.request.text_parts(), _CHECKPOINT_PARTS))
        is_compaction = self.ctx.caller.kind == "compaction"
        if is_compaction or any(transcript.CALL_LABEL in text for text in opening):
            history.restore_transcripts()
        return history

    def _add_seek_tool(self, session: RavenSession) -> int:
        """Tell the model of Raven, the same on every turn. Returns the bytes that this adds."""
        redirector, request, added = self.redirector, self.ctx.request, 0
        if redirector is None or not any(map(redirector.searches.is_named, redirector.tools)):
            return 0
        # Once offered, it stays: a change in the tools would cost the prompt cache.
        if session.offers_questions is None and redirector.subagent_tool:
            session.offers_questions = bool(redirector.subagent_for_questions())
        has_tool = SEEK in redirector.tools
        if session.offers_questions and redirector.subagent_tool and not has_tool:
            request.add_tool(prompts.SEEK_TOOL)
            has_tool, added = True, _OFFER_BYTES
        if self.ctx.caller.parent:
            line = prompts.GUIDANCE if has_tool else prompts.GUIDANCE_WITHOUT_TOOL
            request.add_instructions(line)
            added += len(line)
        return added

    def _prepare_ravens_own_turn(
        self, question: str | None, uses: list[ToolUse], model: RavenModel
    ) -> None:
        ctx, request, caller = self.ctx, self.ctx.request, self.ctx.caller
        if self.settings.instructions and caller.session:
            request.add_instructions(self.settings.instructions)
        if question and caller.parent:
            form = "" if caller.is_ravens_agent else f"\n\n{prompts.ANSWER_FORM}"
            request.set_text(next(request.text_parts()), question + form)
            evidence = [f"{use.call and use.call.arguments}\n{use.result}" for use in uses]
            self.state.evidence[caller.parent, question] = evidence
        if caller.kind != "turn":
            return
        ctx.kind = "raven"
        agent = caller.report.agents.get(ctx.agent or "") if caller.report else None
        if agent and not agent.model:  # else the user has chosen its model
            routes = replace(model, router=replace(ctx.router, request=request)).routes()
            ctx.first_targets = next(iter(routes), None)
