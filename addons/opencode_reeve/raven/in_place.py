"""The in-place route: a call has run as made, and its long result is condensed on the way back."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile

from ..dialects import Call, ToolUse
from ..ledger.row import Redirect
from .condenser import condense, is_out_of_range
from .digest import size
from .encoding import SEEK
from .history import History
from .model import RavenModel
from .page_digest import checked_report
from .searches import Output, Searches
from .sessions import RavenSession, ResultReplacement, fingerprint, signature


@dataclass
class InPlace:
    history: History
    uses: list[ToolUse]
    session: RavenSession
    searches: Searches
    redirects: list[Redirect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def apply_replacements(self) -> None:
        """Show each result as it was shown the first time, whatever the settings are now."""
        if not (tools := self.session.tools_with_replacements):
            return
        found = [
            (use, call, replacement)
            for use in self.uses
            if use.name in tools and (call := use.call)
            for replacement in self.session.replacements(call)
            if replacement.call_id == use.call_id
            and replacement.fingerprint == fingerprint(use.result or "")
        ]
        # Where calls have no ids, a repeat looks like the first call. Only the first is condensed.
        alike = Counter(signature(call) for _, call, _ in found)
        shown = set()
        for use, call, replacement in found:
            name = signature(call)
            may_be_the_repeat = alike[name] == 1 and self.session.shelf.get(f"twin {name}")
            if alike[name] > 1 and self.session.wants_raw(call):
                self.session.shelf.put(f"twin {name}", True)
            if not (self.session.wants_raw(call) and (name in shown or may_be_the_repeat)):
                self.history.show(use, replacement.text, replacement.spared)
            shown.add(name)

    async def condense(self, new_results: list[ToolUse], goal: str, model: RavenModel) -> None:
        todo: dict[str, tuple[ToolUse, Call, Output]] = {}
        for use in new_results:
            is_left = is_out_of_range(use.result or "", self.searches.settings)
            call = None if is_left or id(use) in self.history.spared else use.call
            if (
                call
                and not self.session.wants_raw(call)
                and (output := self.searches.output_of(call))
            ):
                todo.setdefault(signature(call), (use, call, output))
        await asyncio.gather(*(self._condense(*search, goal, model) for search in todo.values()))

    def check_reports(self, new_results: list[ToolUse], evidence_for: dict[str, list[str]]) -> None:
        for use in new_results:
            call = use.call if use.name == SEEK and id(use) not in self.history.spared else None
            if call and (evidence := evidence_for.get(str(call.arguments.get("query")))):
                text = checked_report(use.result or "", evidence)
                self._replace(use, call, text, sum(map(size, evidence)))

    async def _condense(
        self, use: ToolUse, call: Call, output: Output, goal: str, model: RavenModel
    ) -> None:
        result = use.result or ""
        # The model may have begun to answer this very request, before the client asked again.
        seen_raw = f"raw {use.call_id} {fingerprint(result)}"
        earlier = takewhile(lambda other: other is not use, self.uses)
        has_twin = any(other.call_id == use.call_id and other.result == result for other in earlier)
        if has_twin or self.session.shelf.get(seen_raw):
            return
        condensed = await condense(call, output, result, goal, model)
        self.notes.append(
            f"{call.name} {condensed.how}: {size(result)} bytes in, {size(condensed.text)} out"
        )
        if condensed.text == result:
            self.session.shelf.put(seen_raw, True, days=1)
            return
        self._replace(use, call, condensed.text, size(result))
        self.redirects.append(Redirect(call.name, "in place"))
        if condensed.is_digest:
            self.session.note_digested(call)

    def _replace(self, use: ToolUse, call: Call, text: str, spared: int) -> None:
        self.session.add_replacement(
            call, ResultReplacement(use.call_id, fingerprint(use.result or ""), text, spared)
        )
        self.history.show(use, text, spared)
