"""What Reeve's plugin reports from inside opencode, in the forms of both versions."""

from dataclasses import dataclass, field
from pathlib import Path

from .accounts import Account
from .permissions import Rules
from .policies import ProviderPolicy


@dataclass(frozen=True)
class Agent:
    rules: Rules
    model: str | None = None  # its own, as `provider/model`
    steps: int | None = None
    is_subagent: bool = True


@dataclass(frozen=True, eq=False)
class Report:
    """One project of one opencode, as it stands."""

    run: str  # names that opencode's process
    directory: Path
    database: Path
    agents: dict[str, Agent]
    depth_limit: int  # how deep subagents may nest
    accounts: dict[str, Account] = field(repr=False)
    policy: ProviderPolicy
    model: str | None  # the default one


@dataclass(frozen=True)
class Session:
    agent: str
    provider: str
    rules: Rules  # its own, which come after its agent's


@dataclass(frozen=True)
class Origin:
    """Where in opencode a request comes from."""

    report: Report
    sessions: list[Session]  # its own first, then each one above it
