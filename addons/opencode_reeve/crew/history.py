"""The crew's edits to a request: placeholders out, receipts in, and the foreman's status tool."""

import logging
from dataclasses import dataclass

from ..pipeline.step import Step
from ..state.notes import LOOPING_TOOL
from ..state.store import SessionState, Store
from . import placeholders, receipts, status
from .reports import Reports
from .roster import FOREMAN
from .subagents import Subagents

logger = logging.getLogger(__name__)


@dataclass
class EditCrewHistory(Step):
    on_error = "skip"
    subagents: Subagents
    store: Store

    async def on_request(self) -> None:
        ctx, request, session = self.ctx, self.ctx.request, self.ctx.caller.session
        if session is None:
            return
        state = await self.store.session(session)
        for use, found in placeholders.find(request.uses):
            if found["name"] == placeholders.QUEUED:
                request.drop(use)
                continue
            call, text = await status.answer(found, session, state, self.subagents.ledger)
            request.set_call(use, call)
            request.set_result(use, text)
        self._flag_loop(state)
        reports = Reports(request, session, state, self.subagents)
        await reports.edit(is_turn=ctx.caller.kind == "turn")
        if ctx.agent == FOREMAN and (tools := request.tools()) and status.TOOL.name not in tools:
            request.add_tool(status.TOOL)
            ctx.rewriters.insert(0, status.StatusCalls(tools))

    def _flag_loop(self, state: SessionState) -> None:
        ctx = self.ctx
        if tool := receipts.repeated_tool(ctx.request.uses, ctx.request.new_tool_results()):
            ctx.notes.append(f"repeats one {tool} call, to the same result")
            if state.get(LOOPING_TOOL) != tool:
                state.put(LOOPING_TOOL, tool)
                logger.warning("Reeve: the session %s %s", ctx.caller.session, ctx.notes[-1])
            if subagent := self.subagents.known(ctx.subagent or ""):
                subagent.task.repeating = tool
