"""Plays the model in a carried call's child session: first the call, then its result."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ..config.raven import RavenSettings
from ..dialects import Answer, Call, Request
from ..fallback.route import Route
from ..fallback.router import Router
from ..fallback.targets import Outgoing
from ..opencode.caller import PATIENCE_SECONDS
from ..opencode.search_tools import UNCUT_BYTES, UNCUT_LINES, Listing, read_listing
from . import digest
from .envelopes import Parcel, call_in
from .keep import KeptResults
from .model import route_to_model
from .redirects import Turn
from .sessions import Errand, Memory

# Sends a question along a route, and gives the answer's text if one came whole.
type Ask = Callable[[Route, str, Outgoing], Awaitable[str | None]]


@dataclass(frozen=True)
class Played:
    answer: Answer
    detail: str


@dataclass(frozen=True)
class Child:
    settings: RavenSettings
    router: Router
    memory: Memory
    kept: KeptResults
    ask: Ask

    async def play(self, turn: Turn) -> Played | None:
        """Reeve's own reply, if this request comes from the child of a carried call."""
        caller, request = turn.caller, turn.request
        call = call_in(caller.task)
        if call is None or caller.parent is None or caller.task is None:
            return None
        errand = self.memory.errands.get((caller.parent, caller.task))
        call = replace(call, name=call.name.lower())
        uses = request.tool_uses()
        if not uses:
            return _first_turn(call, request) if errand else None
        if len(uses) > 1 or uses[0].call != call or (result := uses[0].result) is None:
            return None
        # After a restart the errand is gone, and the child's own address serves as well.
        parcel, how = await self._pack(call, result, errand or Errand("", turn.asked, turn.sent))
        if parcel.kind == "digest":
            self.memory.session(caller.parent).note_digested(call)
        sizes = f"{digest.size(result)} bytes in, {digest.size(parcel.text)} out"
        return Played(Answer(text=parcel.wrapped()), f"{how}: {sizes}")

    async def _pack(self, call: Call, result: str, errand: Errand) -> tuple[Parcel, str]:
        parcel, how = Parcel(result), "verbatim"
        if digest.size(result) > self.settings.verbatim_bytes:
            listing = read_listing(result)
            if listing.matches:
                parcel, how = await self._digest(call, result, listing, errand)
            elif listing.files and digest.size(files := digest.regrouped(listing)) < digest.size(
                result
            ):
                parcel, how = Parcel(files), "regrouped by code"
        if digest.size(parcel.text) > UNCUT_BYTES or parcel.text.count("\n") > UNCUT_LINES:
            parcel = replace(parcel, kept=await self.kept.keep(parcel.text))
        return parcel, how

    async def _digest(
        self, call: Call, result: str, listing: Listing, errand: Errand
    ) -> tuple[Parcel, str]:
        route = route_to_model(
            self.settings, replace(self.router, asked=errand.caller, request=None)
        )
        text: str | None
        if route is None:
            text, how = digest.by_code_alone(listing), "shortened by code"
        else:
            try:
                async with asyncio.timeout(min(self.settings.timeout, PATIENCE_SECONDS)):
                    findings = await self.ask(
                        route, digest.question(call, errand.goal, listing), errand.sent
                    )
            except TimeoutError:
                return Parcel(result), "raw, as Raven's model was late"
            text, how = digest.with_findings(findings or "", listing), "digest"
        if text is None:
            return Parcel(result), "raw, as Raven's model failed"
        if digest.size(text) * 2 > digest.size(result):
            return Parcel(result), "raw, as a digest would not halve it"
        return Parcel(text, "digest"), how


def _first_turn(call: Call, request: Request) -> Played:
    if call.name in request.tools():
        return Played(Answer(call=call), "the carried call")
    # Not a parcel, so the parent's model is told to repeat the call.
    return Played(Answer(text=f"This agent has no {call.name} tool."), "the child lacks the tool")
