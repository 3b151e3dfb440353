"""How many subagents run at once, in all gates together. The rest wait in order."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from ..config.fallback import Limits
from ..config.model_ref import ModelRef
from ..state.backend import SlotClaim
from ..state.store import Store


@dataclass
class _Waiter:
    parent: str | None
    model: str  # as `provider/model`
    admitted: asyncio.Event = field(default_factory=asyncio.Event)


class Slots:
    """This gate's share of the slots, and its queue for them."""

    def __init__(self, store: Store, limits: Callable[[], Limits]) -> None:
        self.freed = asyncio.Event()  # a reason to call `admit` soon
        self._store = store
        self._limits = limits
        self._waiting: dict[str, _Waiter] = {}
        self._models: dict[str, str] = {}  # of each subagent that holds a slot
        # A parent waits on its subagents, so one of them at a time runs in its slot. Else a full
        # pool of parents would wait for ever.
        self._borrowers: dict[str, str] = {}
        self._claiming = asyncio.Lock()
        self._has_claims = False  # in the store

    async def request(self, subagent: str, parent: str | None, model: str) -> asyncio.Event | None:
        """None if the subagent may run now. Else it is queued until admitted or freed."""
        if self._runs(subagent):
            return None
        waiter = self._waiting.setdefault(subagent, _Waiter(parent, model))
        self._admit_without_claim()
        if not waiter.admitted.is_set():
            await self.admit()
        return None if waiter.admitted.is_set() else waiter.admitted

    def free(self, subagent: str) -> None:
        if waiter := self._waiting.pop(subagent, None):
            waiter.admitted.set()
        lender = {borrower: parent for parent, borrower in self._borrowers.items()}.get(subagent)
        model, borrower = self._models.pop(subagent, None), self._borrowers.pop(subagent, None)
        if lender and borrower:
            self._borrowers[lender] = borrower
        elif lender:
            del self._borrowers[lender]
        elif model and borrower:
            self._models[borrower] = model  # a background subagent outlives its parent
        self._admit_without_claim()
        if self._has_claims:
            self.freed.set()

    async def admit(self) -> None:
        """Tell the store what this gate holds and wants, and start those whose turn has come."""
        async with self._claiming:
            self.freed.clear()
            self._admit_without_claim()
            claims = self._claims()
            if not (claims or self._has_claims):
                return
            self._has_claims = True
            granted = await self._store.run(lambda backend: backend.claim_slots(claims))
            self._has_claims = bool(claims)
            for subagent in granted:
                if waiter := self._waiting.pop(subagent, None):
                    self._models[subagent] = waiter.model
                    waiter.admitted.set()
            self._admit_without_claim()

    def _admit_without_claim(self) -> None:
        for subagent, waiter in list(self._waiting.items()):
            if waiter.parent and self._runs(waiter.parent) and waiter.parent not in self._borrowers:
                self._borrowers[waiter.parent] = subagent
            elif not _pool(waiter.model, self._limits())[1]:
                self._models[subagent] = waiter.model
            else:
                continue
            self._waiting.pop(subagent).admitted.set()

    def _claims(self) -> list[SlotClaim]:
        limits = self._limits()
        models = self._models | {name: waiter.model for name, waiter in self._waiting.items()}
        claims = (
            SlotClaim(subagent, *_pool(model, limits), is_held=subagent in self._models)
            for subagent, model in models.items()
        )
        return [claim for claim in claims if claim.size]

    def _runs(self, subagent: str) -> bool:
        return subagent in self._models or subagent in self._borrowers.values()


def _pool(ref: str, limits: Limits) -> tuple[str, int]:
    """A model's own limit beats its provider's, which beats the default."""
    provider, model = ModelRef.parse(ref)
    for name in (ref, model):
        if name in limits.models:
            return f"model {name}", limits.models[name]
    if provider in limits.providers:
        return f"provider {provider}", limits.providers[provider]
    return "default", limits.default or 0
