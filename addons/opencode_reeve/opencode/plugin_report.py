"""What Reeve's plugin reports from inside opencode."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import Struct, convert, structs

from ..config import paths
from ..jsonio import Json
from .config_files import project_documents
from .permissions import Rules, rules_in
from .policies import ProviderPolicy


class ReportedModel(Struct, frozen=True):
    id: str  # opencode's name for it
    real_id: str  # the provider's
    url: str | None = None
    package: str | None = None
    headers: dict[str, str] | None = None


class _ReportedProvider(Struct):
    id: str
    models: list[ReportedModel]
    url: str | None = None
    headers: dict[str, str] | None = None


class _Message(Struct):
    """The report as the plugin sends it."""

    version: int
    directory: str
    agents: list[Json]
    providers: list[_ReportedProvider]
    depth_limit: int = 1  # v2 does not tell plugins of a higher one
    data_home: str = ""
    # v1 gives its lists, and v2 the outcome of its policies for the providers that it knows.
    enabled_providers: list[str] | None = None
    disabled_providers: list[str] | None = None
    known_providers: list[str] = []
    allowed_providers: list[str] = []


@dataclass(frozen=True)
class Agent:
    rules: Rules
    model: str | None = None  # its own, as `provider/model`
    steps: int | None = None
    is_subagent: bool = True


@dataclass(frozen=True, eq=False)
class PluginReport:
    """The current agents, models and policies of one project in one opencode process."""

    run: str  # identifies that process
    directory: Path
    database: Path
    shell_action: str  # what its rules call the shell
    agents: dict[str, Agent]
    depth_limit: int  # how deep subagents may nest
    models: dict[str, ReportedModel] = field(repr=False)  # those it can call, by `provider/model`
    policy: ProviderPolicy


@dataclass(frozen=True)
class ReportedSession:
    agent: str
    provider: str
    rules: Rules  # its own, which come after its agent's


@dataclass(frozen=True)
class Origin:
    """Where in opencode a request comes from."""

    report: PluginReport
    sessions: list[ReportedSession]  # the request's own session, then its ancestors

    def rules_of(self, session: ReportedSession) -> Rules | None:
        agent = self.report.agents.get(session.agent)
        return agent.rules + session.rules if agent else None


def read_report(run: str, given: Json) -> PluginReport:
    """Reads the disk, and raises ValueError."""
    message = convert(given, _Message)
    models = {
        f"{provider.id}/{model.id}": structs.replace(
            model,
            url=provider.url or model.url,
            headers=(provider.headers or {}) | (model.headers or {}),
        )
        for provider in message.providers
        for model in provider.models
    }
    return PluginReport(
        run,
        Path(message.directory),
        paths.opencode_database({"XDG_DATA_HOME": message.data_home}),
        "bash" if message.version == 1 else "shell",
        {str(agent.get("id") or agent.get("name")): _agent(agent) for agent in message.agents},
        message.depth_limit,
        models,
        ProviderPolicy.of([given]) if message.version == 1 else _policy_of_v2(message),
    )


def read_session(given: Json) -> ReportedSession:
    rules = rules_in(given.get("rules"))
    return ReportedSession(str(given.get("agent")), str(given.get("provider")), rules)


def _agent(given: Json) -> Agent:
    model, steps = given.get("model"), given.get("steps")
    return Agent(
        rules_in(given.get("permission") or given.get("permissions")),
        f"{model.get('providerID')}/{model.get('modelID') or model.get('id')}" if model else None,
        steps if isinstance(steps, int) else None,
        given.get("mode") != "primary",
    )


def _policy_of_v2(message: _Message) -> ProviderPolicy:
    """The config files decide only for a provider that opencode does not know."""
    known = {"disabled_providers": message.known_providers}
    policy = ProviderPolicy.of([*project_documents(Path(message.directory)), known])
    return replace(policy, allowed=frozenset(message.allowed_providers))
