"""The settings in fallback.jsonc."""

from fnmatch import fnmatchcase
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from ..dialects import DIALECTS, dialect_of_path
from .loading import Section

FREE_LANE = "@free"


def _target(text: str) -> str:
    provider, _, model = text.partition("/")
    if text != FREE_LANE and not (provider and model):
        raise ValueError('must be "provider/model", such as "deepseek/deepseek-flash"')
    return text


def _base_url(text: str) -> str:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError("must start with https:// or http:// and name a host")
    if url.username or url.query:
        raise ValueError('must hold no password or query; a key goes in "key"')
    return text.rstrip("/")


def _path(text: str) -> str:
    path = "/" + text.lstrip("/")
    if dialect_of_path(path) is None:
        ends = ", ".join(dialect.endpoint for dialect in DIALECTS.values())
        raise ValueError(f"must end in one of {ends}")
    return path


class ProviderEntry(Section):
    HARMLESS = ("models", "models_fetch")
    WITHOUT_EFFECT = ("lane",)

    base_url: Annotated[str, AfterValidator(_base_url)] | None = None
    path: Annotated[str, AfterValidator(_path)] | None = None
    key: SecretStr | None = None
    auth: list[str] | None = None
    retries: Annotated[int, Field(ge=0, le=10)] | None = None


class Chain(Section):
    targets: list[Annotated[str, AfterValidator(_target)]]

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, value: Any) -> Any:
        return {"targets": value} if isinstance(value, list) else value


class Policy(Section):
    HARMLESS = ("models_ttl_seconds", "first_prompt_watchdog_ms")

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


class FallbackSettings(Section):
    HARMLESS = ("schema",)
    WITHOUT_EFFECT = ("agents", "default_chain", "free", "limits")

    providers: dict[str, ProviderEntry] = Field(default={})
    chains: dict[str, Chain] = Field(default={})
    chain_for_model: dict[str, str] = Field(default={})
    policy: Policy = Field(default_factory=Policy)

    def chain_name_for(self, asked: str) -> str | None:
        """An exact `provider/model` wins, then the first glob that matches."""
        globs = (name for glob, name in self.chain_for_model.items() if fnmatchcase(asked, glob))
        name = self.chain_for_model.get(asked) or next(globs, None)
        return name if name in self.chains else None
