"""A subagent's report as its parent's model gets it: with the cause if it died, and with a receipt."""

import asyncio
from dataclasses import dataclass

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
from ..state.store import SessionState
from ..state.subagents import Work
from . import receipts
from .subagents import MISSING, NO_RESULT, Subagent, Subagents, cause_of, checksum_of


@dataclass
class Reports:
    request: Request
    session: str
    shelf: SessionState
    subagents: Subagents
    changed: bool = False

    async def edit(self, *, is_turn: bool) -> None:
        """A report is completed when it is new, and shown the same way ever after."""
        request = self.request
        uses = [
            use for use in request.uses if use.name in SUBAGENT_TOOLS and use.result is not None
        ]
        new = set(map(id, request.new_tool_results())) if uses else set()
        for use in uses:
            dispatch = dispatch_in(use.call) if id(use) in new else None
            if text := await self._shown(use.result or "", use.call_id, dispatch):
                use.set_result(text)
        # A background subagent reports in a message of the user's.
        fresh = [part for part in request.new_text_parts() if part.text.startswith(REPORT_OPENINGS)]
        if fresh:
            self.shelf.put("has background reports", True)
        for part in request.text_parts() if self.shelf.get("has background reports") else ():
            if part.role == "user" and part.text.startswith(REPORT_OPENINGS):
                dispatch = Dispatch("", "", background=True) if part in fresh else None
                part.text = await self._shown(part.text, None, dispatch) or part.text
        for subagent in self.subagents.uncertain_of(self.session) if is_turn else ():
            if not subagent.task.background:  # its parent would still be waiting
                self.subagents.end(subagent, "reconciled", MISSING, "parent")

    async def _shown(self, result: str, call_id: str | None, new: Dispatch | None) -> str | None:
        key = f"report {call_id} {checksum_of(result)}"
        if (added := self.shelf.get(key)) is None and new:
            added = await self._conclude(result_in(result), new)
            self.shelf.put(key, added)
        if not added:
            return None
        self.changed, (notice, receipt) = True, added
        if notice and (text := result_in(result).text):
            notice += f"\nWhat came back:\n{text}"
        return f"{receipts.disarmed(notice or result)}\n{receipt}".rstrip()

    async def _conclude(self, report: SubagentResult, dispatch: Dispatch) -> list[str]:
        """What stands in place of the report's wrapper, if anything, and what follows it."""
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
        if subagent.task.state == "completed":
            return ["", receipt]
        return [
            f"The subagent {subagent.task.id} did not finish: {cause_of(subagent.task)}.",
            receipt,
        ]

    async def _subagent_of(self, report: SubagentResult, dispatch: Dispatch) -> Subagent | None:
        if report.subagent:
            return await self.subagents.find(report.subagent)
        digest = checksum_of(dispatch.prompt)
        siblings = self.subagents.of_parent(self.session)
        return next(
            (
                subagent
                for subagent in siblings
                if subagent.work.prompt_digest == digest and not subagent.work.is_reported
            ),
            None,
        )

    def _end(self, subagent: Subagent, report: SubagentResult) -> None:
        subagents, task = self.subagents, subagent.task
        said_nothing = report.state == "completed" and not report.text
        if task.state in ("completed", "reconciled") and (
            said_nothing or report.state == "error" or task.reason
        ):
            task.state = "running"  # what its parent gets is what counts
        if report.state == "cancelled":
            subagents.end(
                subagent,
                "reconciled" if task.status_uncertain else "cancelled",
                "interrupted",
                "parent",
            )
        elif subagent.failure or report.state == "error":
            subagents.end(
                subagent, "error", subagent.failure or "opencode reported an error", "parent"
            )
        else:
            subagents.end(
                subagent,
                "stopped" if said_nothing else "completed",
                NO_RESULT if said_nothing else None,
                "parent",
            )

    async def _receipt(self, subagent: Subagent) -> str:
        is_first_time = not subagent.work.is_reported
        await close_work(subagent, self.subagents)
        if is_first_time and (parent := self.subagents.known(self.session)):
            receipts.add_to(parent.work, subagent.work)
        return receipts.receipt(subagent.task, subagent.work)


async def close_work(subagent: Subagent, subagents: Subagents) -> None:
    """Complete the record of what a subagent did, as it is now reported."""
    work = subagent.work
    receipts.add_to(work, subagent.unconfirmed)
    subagent.unconfirmed, work.is_reported = Work(), True
    if any(command.ending is None for command in work.commands):
        database = subagent.database or paths.opencode_database()
        await asyncio.to_thread(receipts.add_stored_exits, work, database)
    subagents.save(subagent)
