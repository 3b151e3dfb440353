"""The settings in fallback.jsonc."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr

from ..dialects import DIALECTS, dialect_of_path
from .loading import Section

FREE_POOL = "@free"


def _base_url(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("must start with https:// or http:// and name a host")
    if url.username or url.query:
        raise ValueError('must not contain a login or a query; put an API key in "key"')
    return text.rstrip("/")


def _path(text: str) -> str:
    path = "/" + text.lstrip("/")
    if dialect_of_path(path) is None:
        ends = ", ".join(dialect.endpoint for dialect in DIALECTS.values())
        raise ValueError(f"must end in one of {ends}")
    return path


def _url(text: str) -> str:
    _base_url(text.partition("?")[0])
    return text


_ONE_OR_MORE = BeforeValidator(
    lambda value: [value] if isinstance(value, str) else value,
    json_schema_input_type=str | list[str],
)


def _clamped(least: int, most: int) -> AfterValidator:
    """The REEVE plugin clamps these values too, so its files may hold any number."""
    return AfterValidator(lambda value: min(max(value, least), most))


class ProviderEntry(Section):
    """A provider's address and keys, where they differ from opencode's."""

    WITHOUT_EFFECT = ("lane", "models", "models_fetch")

    base_url: Annotated[str, AfterValidator(_base_url)] | None = None
    path: Annotated[str, AfterValidator(_path)] | None = None
    key: Annotated[list[SecretStr] | None, _ONE_OR_MORE] = None
    auth: Annotated[list[str] | None, _ONE_OR_MORE] = None
    retries: Annotated[int, Field(ge=0, le=10)] | None = None


class Chain(Section):
    """The models to try, in order, each as "provider/model"."""

    targets: list[str]


_OR_BARE_LIST = BeforeValidator(
    lambda value: {"targets": value} if isinstance(value, list) else value,
    json_schema_input_type=list[str] | Chain,
)


class Policy(Section):
    """When to retry, fall back and cool down."""

    WITHOUT_EFFECT = ("models_ttl_seconds", "first_prompt_watchdog_ms")

    cooldown_seconds: float = Field(default=60, ge=0)
    restore_primary_after_cooldown: bool = True
    session_ttl_seconds: float = Field(default=1800, gt=0)
    max_fallback_attempts: Annotated[int, Field(ge=1)] | None = None
    provider_retries: int = Field(default=0, ge=0, le=10)
    retry_on_errors: list[Annotated[int, Field(ge=100, le=599)]] = Field(default=[])
    # 0 turns a deadline off.
    stream_first_byte_ms: float = Field(default=45_000, ge=0)
    first_output_ms: float = Field(default=240_000, ge=0)
    stream_idle_ms: float = Field(default=240_000, ge=0)


class FreeSource(Section):
    """The URL of a provider's model list, and which of its models are free."""

    url: Annotated[str, AfterValidator(_url)]
    filter: Literal["opencode-free", "openrouter-free", "all"] | None = None


class FreeSettings(Section):
    """The pool of free models that "@free" stands for in a chain."""

    WITHOUT_EFFECT = ("modality_url", "modality_ttl_seconds", "image_models")

    enabled: bool = True
    require_image: bool = False
    max: Annotated[int, _clamped(0, 8)] = 3
    providers: list[str] = Field(default=["opencode", "openrouter"])
    prefer: list[str] = Field(default=[])
    deny: list[str] = Field(default=[])
    context_floor: int = Field(default=131_072, ge=0)
    refresh_seconds: Annotated[float, _clamped(30, 86_400)] = 300
    failure_threshold: Annotated[int, _clamped(1, 20)] = 3
    failure_cooldown_seconds: Annotated[float, _clamped(60, 86_400)] = 600
    cooldown_cap_seconds: float = Field(default=86_400, ge=0)
    static: dict[str, list[str]] = Field(default={})
    sources: dict[str, FreeSource] = Field(default={})


class Limits(Section):
    """Limits on subagents and on spending. 0, like null, means no limit."""

    default: Annotated[int, Field(ge=0)] | None = None
    providers: dict[str, Annotated[int, Field(ge=0)]] = Field(default={})
    models: dict[str, Annotated[int, Field(ge=0)]] = Field(default={})
    wall_clock_seconds: Annotated[float, Field(ge=0)] | None = None
    session_usd: Annotated[float, Field(ge=0)] | None = None
    daily_usd: Annotated[float, Field(ge=0)] | None = None


class FallbackSettings(Section):
    HARMLESS = ("schema",)
    WITHOUT_EFFECT = ("agents",)

    providers: dict[str, ProviderEntry] = Field(default={})
    chains: dict[str, Annotated[Chain, _OR_BARE_LIST]] = Field(default={})
    chain_for_model: dict[str, str] = Field(default={})
    default_chain: str | None = None
    policy: Policy = Field(default_factory=Policy)
    free: FreeSettings = Field(default_factory=FreeSettings)
    limits: Limits = Field(default_factory=Limits)

    @property
    def uses_free_pool(self) -> bool:
        chains = self.chains.values()
        return self.free.enabled and any(FREE_POOL in chain.targets for chain in chains)

    def chain_name_for(self, requested: str) -> str | None:
        """An exact `provider/model` wins, then the first glob that matches."""
        by_model = self.chain_for_model
        globs = (name for glob, name in by_model.items() if fnmatchcase(requested, glob))
        name = by_model.get(requested) or next(globs, None)
        return name if name in self.chains else None
