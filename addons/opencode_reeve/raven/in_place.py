"""The in-place route: a call has run as made, and its long result is condensed on the way back."""

import asyncio
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile

from ..dialects import Call, ToolUse
from ..ledger.row import Redirect
from ..state.notes import DUPLICATED, SENT_RAW, TOOLS_WITH_REPLACEMENTS, ResultReplacement
from .condenser import condense, is_out_of_range
from .digest import size
from .encoding import SEEK
from .history import History
from .model import RavenModel
from .page_digest import checked_report
from .searches import Output, Searches
from .sessions import RavenSession, call_hash, checksum


@dataclass
class InPlace:
    """Replaces results in one request, and stores each replacement for later turns."""

    history: History
    uses: list[ToolUse]
    session: RavenSession
    searches: Searches
    redirects: list[Redirect] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def apply_replacements(self) -> None:
        """Show each result as it was shown the first time, whatever the settings are now."""
        state = self.session.state
        if not (tools := state.get(TOOLS_WITH_REPLACEMENTS)):
            return
        found = [
            (use, call, stored)
            for use in self.uses
            if use.name in tools and (call := use.call)
            for stored in self.session.replacements(call)
            if stored.call_id == use.call_id and stored.fingerprint == checksum(use.result or "")
        ]
        # Where calls have no ids, a repeat looks like the first call. Only the first is condensed.
        alike = Counter(call_hash(call) for _, call, _ in found)
        shown = set()
        for use, call, stored in found:
            name, wants_raw = call_hash(call), self.session.wants_raw(call)
            may_be_the_repeat = alike[name] == 1 and state.get(DUPLICATED, name)
            if alike[name] > 1 and wants_raw:
                state.put(DUPLICATED, True, name)
            if not (wants_raw and (name in shown or may_be_the_repeat)):
                self.history.show(use, stored.text, stored.spared)
            shown.add(name)

    async def condense(self, new_results: list[ToolUse], goal: str, model: RavenModel) -> None:
        todo: dict[str, tuple[ToolUse, Call, Output]] = {}
        for use in new_results:
            is_left = is_out_of_range(use.result or "", self.searches.settings)
            call = None if is_left or id(use) in self.history.bytes_saved else use.call
            output = call and not self.session.wants_raw(call) and self.searches.output_of(call)
            if call and output:
                todo.setdefault(call_hash(call), (use, call, output))
        await asyncio.gather(*(self._condense(*search, goal, model) for search in todo.values()))

    def check_reports(
        self,
        new_results: list[ToolUse],
        session: str,
        evidence: Mapping[tuple[str, str], list[str]],
    ) -> None:
        """Check the citations in answers to `raven_seek(query)` against what its subagent saw."""
        for use in new_results:
            is_new = use.name == SEEK and id(use) not in self.history.bytes_saved
            call = use.call if is_new else None
            if call and (seen := evidence.get((session, str(call.arguments.get("query"))))):
                text = checked_report(use.result or "", seen)
                self._replace(use, call, text, sum(map(size, seen)))

    async def _condense(
        self, use: ToolUse, call: Call, output: Output, goal: str, model: RavenModel
    ) -> None:
        result = use.result or ""
        # The model may have begun to answer this very request, before the client asked again.
        name = f"{use.call_id} {checksum(result)}"
        earlier = takewhile(lambda other: other is not use, self.uses)
        is_duplicate = (use.call_id, result) in ((old.call_id, old.result) for old in earlier)
        if is_duplicate or self.session.state.get(SENT_RAW, name):
            return
        condensed = await condense(call, output, result, goal, model)
        sizes = f"{size(result)} bytes in, {size(condensed.text)} out"
        self.notes.append(f"{call.name} {condensed.how}: {sizes}")
        if condensed.text == result:
            self.session.state.put(SENT_RAW, True, name)
            return
        self._replace(use, call, condensed.text, size(result))
        self.redirects.append(Redirect(call.name, "in place"))
        if condensed.is_digest:
            self.session.note_digested(call)

    def _replace(self, use: ToolUse, call: Call, text: str, in_place_of: int) -> None:
        replacement = ResultReplacement(use.call_id, checksum(use.result or ""), text, in_place_of)
        self.session.add_replacement(call, replacement)
        self.history.show(use, text, in_place_of)
