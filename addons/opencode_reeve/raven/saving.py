"""What Raven saved in one request, less the text that it added and any turn that it wasted."""

from dataclasses import dataclass

from ..dialects import ToolUse, Usage
from ..fallback.attempt import Attempt
from ..ledger.row import Saved
from .digest import size
from .searches import Searches
from .sessions import RavenSession, call_hash

_BYTES_A_TOKEN = 4


@dataclass
class Saving:
    """The bytes that Raven kept out of one request."""

    session: RavenSession
    searches: Searches
    new_bytes: int = 0  # from results that are in a request for the first time
    old_bytes: int = 0  # from those that a prompt cache would hold

    def count(
        self, saved_by_use: dict[int, int], uses: list[ToolUse], new_results: list[ToolUse]
    ) -> None:
        """A result that the model went on to ask for raw has saved nothing."""
        new, digested = set(map(id, new_results)), dict[str, str]()
        for use in uses if saved_by_use else ():
            saved = saved_by_use.get(id(use), 0)
            if (saved or use.name in digested.values()) and (call := use.call):
                if saved and self.session.was_repeated(call):
                    digested[call_hash(call)] = use.name
                elif not saved and call_hash(call) in digested:
                    del digested[call_hash(call)]
                    saved = -size(use.result or "")
            if id(use) in new:
                self.new_bytes += saved
            else:
                self.old_bytes += saved

    def of(self, attempt: Attempt) -> Saved | None:
        target, reader, usage = attempt.target, attempt.reader, attempt.reader.usage or Usage()
        calls = (call.whole() for call in reader.calls if self.searches.may_be_one(call.name))
        repeats = sum(self.session.note_repeat(call) for call in calls if call)
        if not (self.new_bytes or self.old_bytes or repeats):
            return None
        new, old = self.new_bytes // _BYTES_A_TOKEN, self.old_bytes // _BYTES_A_TOKEN
        saved = Usage(input=new, cache_read=old) if usage.cache_read else Usage(input=new + old)
        tokens, usd = new + old, target.cost_usd(saved)
        if repeats == len(reader.calls) > 0:  # the turn served only to ask again
            tokens -= usage.prompt + usage.output
            usd = usd if usd is None else round(usd - (target.cost_usd(usage) or 0), 10)
        return Saved(self.new_bytes, tokens, usd, repeats)
