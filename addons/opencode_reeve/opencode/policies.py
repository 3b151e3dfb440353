"""Which providers opencode may use: `enabled_providers`, `disabled_providers` and v2's policies."""

from dataclasses import dataclass

from ..dialects.jsonio import Json, objects
from .permissions import matches


@dataclass(frozen=True)
class ProviderPolicy:
    rules: tuple[tuple[str, bool], ...] = ()  # a wildcard, and whether it allows; the last wins

    @classmethod
    def of(cls, documents: list[Json]) -> "ProviderPolicy":
        return cls(tuple(rule for document in documents for rule in _rules_in(document)))

    def allows(self, provider: str) -> bool:
        said = (allows for name, allows in reversed(self.rules) if matches(name, provider))
        return next(said, True)


def _rules_in(document: Json) -> list[tuple[str, bool]]:
    rules = []
    if isinstance(enabled := document.get("enabled_providers"), list):
        rules += [("*", False), *((str(name), True) for name in enabled)]
    if isinstance(disabled := document.get("disabled_providers"), list):
        rules += [(str(name), False) for name in disabled]
    for section in objects([document.get("experimental"), document]):
        rules += [
            (str(it.get("resource")), it.get("effect") == "allow")
            for it in objects(section.get("policies"))
            if it.get("action") in ("provider.use", "integration.use")
        ]
    return rules
