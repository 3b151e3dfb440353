"""How many children run at once. The rest wait in order."""

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ..config.fallback import Limits


@dataclass
class _Waiter:
    parent: str | None
    model: str  # as `provider/model`
    admitted: asyncio.Event = field(default_factory=asyncio.Event)


class Slots:
    def __init__(self, limits: Callable[[], Limits]) -> None:
        self._limits = limits
        self._waiting: dict[str, _Waiter] = {}
        self._models: dict[str, str] = {}  # of each child that holds a slot
        # A parent waits on its children, so one of them at a time runs in its slot. Else a full
        # pool of parents would wait for ever.
        self._guests: dict[str, str] = {}

    def request(self, child: str, parent: str | None, model: str) -> asyncio.Event | None:
        """None if the child may run now. Else it keeps its place until it is admitted or freed."""
        if self._runs(child):
            return None
        waiter = self._waiting.setdefault(child, _Waiter(parent, model))
        self.admit()
        return None if waiter.admitted.is_set() else waiter.admitted

    def free(self, child: str) -> None:
        if waiter := self._waiting.pop(child, None):
            waiter.admitted.set()
        host = next((host for host, guest in self._guests.items() if guest == child), None)
        model, guest = self._models.pop(child, None), self._guests.pop(child, None)
        if host and guest:
            self._guests[host] = guest
        elif host:
            del self._guests[host]
        elif model and guest:
            self._models[guest] = model  # a background child outlives its parent
        self.admit()

    def admit(self) -> None:
        if not self._waiting:
            return
        limits, in_use = self._limits(), None
        for child, waiter in list(self._waiting.items()):
            pool, size = _pool(waiter.model, limits)
            if size and in_use is None:
                in_use = Counter(_pool(model, limits)[0] for model in self._models.values())
            if waiter.parent and self._runs(waiter.parent) and waiter.parent not in self._guests:
                self._guests[waiter.parent] = child
            elif not size or (in_use is not None and in_use[pool] < size):
                self._models[child] = waiter.model
                if in_use is not None:
                    in_use[pool] += 1
            else:
                continue
            self._waiting.pop(child).admitted.set()

    def _runs(self, child: str) -> bool:
        return child in self._models or child in self._guests.values()


def _pool(ref: str, limits: Limits) -> tuple[str, int]:
    """A model's own limit beats its provider's, which beats the default."""
    provider, _, model = ref.partition("/")
    for name in (ref, model):
        if name in limits.models:
            return f"model {name}", limits.models[name]
    if provider in limits.providers:
        return f"provider {provider}", limits.providers[provider]
    return "default", limits.default or 0
