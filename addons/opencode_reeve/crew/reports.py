"""A child's report as its parent's model gets it: with the cause if it died, and with a receipt."""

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
from .subagents import MISSING, NO_RESULT, Child, Children, cause_of, checksum_of


@dataclass
class Reports:
    request: Request
    session: str
    shelf: SessionState
    children: Children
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
        # A background child reports in a message of the user's.
        fresh = [part for part in request.new_text_parts() if part.text.startswith(REPORT_OPENINGS)]
        if fresh:
            self.shelf.put("has background reports", True)
        for part in request.text_parts() if self.shelf.get("has background reports") else ():
            if part.role == "user" and part.text.startswith(REPORT_OPENINGS):
                dispatch = Dispatch("", "", background=True) if part in fresh else None
                part.text = await self._shown(part.text, None, dispatch) or part.text
        for child in self.children.uncertain_of(self.session) if is_turn else ():
            if not child.task.background:  # its parent would still be waiting
                self.children.end(child, "reconciled", MISSING, "parent")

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
        children, child = self.children, await self._child_of(report, dispatch)
        if child and child.runs_elsewhere:
            return []  # its own gate knows how it is doing
        if report.state == "running":
            if child and not child.task.background:
                child.task.background = True
                children.save(child)
            return []
        is_seen = child is not None
        if child is None and report.child is None:
            return []  # it never started, and opencode's own message says why
        child = child or children.add(report.child or "", self.session, dispatch)
        self._end(child, report)
        receipt = await self._receipt(child) if is_seen else ""
        if child.task.state == "completed":
            return ["", receipt]
        return [f"The subagent {child.task.id} did not finish: {cause_of(child.task)}.", receipt]

    async def _child_of(self, report: SubagentResult, dispatch: Dispatch) -> Child | None:
        if report.child:
            return await self.children.find(report.child)
        digest = checksum_of(dispatch.prompt)
        siblings = self.children.of_parent(self.session)
        return next(
            (
                child
                for child in siblings
                if child.work.prompt_digest == digest and not child.work.is_reported
            ),
            None,
        )

    def _end(self, child: Child, report: SubagentResult) -> None:
        children, task = self.children, child.task
        said_nothing = report.state == "completed" and not report.text
        if task.state in ("completed", "reconciled") and (
            said_nothing or report.state == "error" or task.reason
        ):
            task.state = "running"  # what its parent gets is what counts
        if report.state == "cancelled":
            children.end(
                child,
                "reconciled" if task.status_uncertain else "cancelled",
                "interrupted",
                "parent",
            )
        elif child.failure or report.state == "error":
            children.end(child, "error", child.failure or "opencode reported an error", "parent")
        else:
            children.end(
                child,
                "stopped" if said_nothing else "completed",
                NO_RESULT if said_nothing else None,
                "parent",
            )

    async def _receipt(self, child: Child) -> str:
        is_first_time = not child.work.is_reported
        await close_work(child, self.children)
        if is_first_time and (parent := self.children.known(self.session)):
            receipts.add_to(parent.work, child.work)
        return receipts.receipt(child.task, child.work)


async def close_work(child: Child, children: Children) -> None:
    """Complete the record of what a child did, as it is now reported."""
    work = child.work
    receipts.add_to(work, child.unconfirmed)
    child.unconfirmed, work.is_reported = Work(), True
    if any(command.ending is None for command in work.commands):
        database = child.database or paths.opencode_database()
        await asyncio.to_thread(receipts.add_stored_exits, work, database)
    children.save(child)
