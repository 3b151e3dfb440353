"""The targets that one request may go to."""

from dataclasses import dataclass, field

from .targets import Target


@dataclass(frozen=True)
class Route:
    requested: Target  # one of the targets, and as a rule the first, unless it is a tier
    targets: list[Target]
    chain: str | None = None
    skipped: list[str] = field(default_factory=list)  # each with its reason
