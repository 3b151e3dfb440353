"""Which providers opencode may use: `enabled_providers`, `disabled_providers` and v2's policies."""

from dataclasses import dataclass

from ..jsonio import Json, objects
from .permissions import matches

type _Rules = tuple[tuple[str, bool], ...]  # a wildcard, and whether it allows; the last one wins


@dataclass(frozen=True)
class ProviderPolicy:
    # v1 and v2 merge their files differently, so a provider must pass each of them.
    lists: tuple[_Rules, ...] = ()
    allowed: frozenset[str] = frozenset()  # reported by opencode, which overrides the lists

    @classmethod
    def of(cls, documents: list[Json]) -> "ProviderPolicy":
        return cls(tuple(filter(None, map(_rules_in, documents))))

    def allows(self, provider: str) -> bool:
        return provider in self.allowed or all(
            next((allows for name, allows in reversed(rules) if matches(name, provider)), True)
            for rules in self.lists
        )


def _rules_in(document: Json) -> _Rules:
    rules = []
    if isinstance(enabled := document.get("enabled_providers"), list):
        rules += [("*", False), *((str(name), True) for name in enabled)]
    if isinstance(disabled := document.get("disabled_providers"), list):
        rules += [(str(name), False) for name in disabled]
    for section in objects([document.get("experimental"), document]):
        rules += [
            (str(policy.get("resource")), policy.get("effect") == "allow")
            for policy in objects(section.get("policies"))
            if policy.get("action") == "provider.use"
        ]
    return tuple(rules)
