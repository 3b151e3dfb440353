"""Adds a receipt, and the cause if it died, to the report that a subagent's parent gets."""

import asyncio
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..config import paths
from ..dialects import Request
from ..opencode.subagents import (
    REPORT_OPENINGS,
    SUBAGENT_TOOLS,
    Dispatch,
    SubagentResult,
    dispatch_in,
    result_in,
)
from ..state.notes import HAS_BACKGROUND_REPORTS, REPORT_ADDITIONS
from ..state.store import SessionState
from ..state.subagents import Work
from . import receipts, transitions
from .subagents import Subagent, Subagents, checksum_of
from .transitions import cause_of


@dataclass
class Reports:
    """The subagents' reports in one request."""

    request: Request
    session: str
    state: SessionState
    subagents: Subagents

    async def edit(self, *, is_turn: bool) -> None:
        """A report is completed when it is new, and shown the same way ever after."""
        request = self.request
        uses = [use for use in request.uses if use.name in SUBAGENT_TOOLS and use.result_holder]
        new = set(map(id, request.new_tool_results())) if uses else set()
        for use in uses:
            dispatch = dispatch_in(use.call) if id(use) in new else None
            if text := await self._shown(use.result or "", use.call_id, dispatch):
                request.set_result(use, text)
        # A background subagent reports in a message of the user's.
        fresh = [part for part in request.new_text_parts() if part.text.startswith(REPORT_OPENINGS)]
        if fresh:
            self.state.put(HAS_BACKGROUND_REPORTS, True)
        for part in request.text_parts() if self.state.get(HAS_BACKGROUND_REPORTS) else ():
            if part.role == "user" and part.text.startswith(REPORT_OPENINGS):
                dispatch = Dispatch("", "", background=True) if part in fresh else None
                request.set_text(part, await self._shown(part.text, None, dispatch) or part.text)
        # Its parent would still be waiting for a subagent in the foreground.
        for subagent in self.subagents.uncertain() if is_turn else ():
            if subagent.task.parent == self.session and not subagent.task.background:
                self.subagents.end(subagent, transitions.PARENT_WENT_ON)

    async def _shown(self, result: str, call_id: str | None, new: Dispatch | None) -> str | None:
        name = f"{call_id} {checksum_of(result)}"
        if (added := self.state.get(REPORT_ADDITIONS, name)) is None and new:
            added = await self._conclude(result_in(result), new)
            self.state.put(REPORT_ADDITIONS, added, name)
        if not added:
            return None
        notice, receipt = added
        if notice and (text := result_in(result).text):
            notice += f"\nWhat came back:\n{text}"
        return f"{receipts.escape_receipt_tags(notice or result)}\n{receipt}".rstrip()

    async def _conclude(self, report: SubagentResult, dispatch: Dispatch) -> list[str]:
        """A notice to replace the report's wrapper, if it failed, and the receipt."""
        subagents, subagent = self.subagents, await self._subagent_of(report, dispatch)
        if subagent and subagent.runs_elsewhere:
            return []  # its own gate knows how it is doing
        if report.state == "running":
            if subagent and not subagent.task.background:
                subagent.task.background = True
                subagents.save(subagent)
            return []
        is_seen = subagent is not None
        if subagent is None and report.subagent is None:
            return []  # it never started, and opencode's own message says why
        subagent = subagent or subagents.add(report.subagent or "", self.session, dispatch)
        self._end(subagent, report)
        receipt = await self._receipt(subagent) if is_seen else ""
        notice = f"The subagent {subagent.task.id} did not finish: {cause_of(subagent.task)}."
        return ["" if subagent.task.state == "completed" else notice, receipt]

    async def _subagent_of(self, result: SubagentResult, dispatch: Dispatch) -> Subagent | None:
        if result.subagent:
            return await self.subagents.find(result.subagent)
        checksum = checksum_of(dispatch.prompt)
        for sibling in self.subagents.of_parent(self.session):
            if sibling.work.prompt_checksum == checksum and not sibling.work.is_reported:
                return sibling
        return None

    def _end(self, subagent: Subagent, result: SubagentResult) -> None:
        end = partial(self.subagents.end, subagent)
        if result.state == "cancelled" and subagent.task.status_uncertain:
            end(transitions.PARENT_WENT_ON, "interrupted")
        elif result.state == "cancelled":
            end(transitions.REPORTED_CANCELLED)
        elif subagent.failure or result.state == "error":
            end(transitions.REPORTED_ERROR, subagent.failure)
        else:
            end(transitions.REPORTED_ANSWER if result.text else transitions.REPORTED_NOTHING)

    async def _receipt(self, subagent: Subagent) -> str:
        is_first = not subagent.work.is_reported
        await close_work(subagent, self.subagents)
        if is_first and (parent := self.subagents.known(self.session)):
            receipts.add_to(parent.work, subagent.work)
        return receipts.receipt(subagent.task, subagent.work)


async def close_work(subagent: Subagent, subagents: Subagents) -> None:
    """Complete the record of what a subagent did, as it is now reported."""
    work = subagent.work
    receipts.add_to(work, subagent.unconfirmed)
    subagent.unconfirmed, work.is_reported = Work(), True
    if any(command.ending is None for command in work.commands):
        database = Path(subagent.database or paths.opencode_database())
        await asyncio.to_thread(receipts.add_stored_exits, work, database)
    subagents.save(subagent)
