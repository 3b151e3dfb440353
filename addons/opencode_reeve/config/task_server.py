"""The settings of `reeve mcp`, in Better-OpenCodeMCP's file."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from .loading import Section
from .model_ref import ModelRef

type AgentName = Literal["explore", "plan", "build"]


def checked_model(ref: str) -> str:
    if not ModelRef.parse(ref).is_complete:
        raise ValueError('must be "provider/model", as `opencode models` lists them')
    return ref


_Model = Annotated[str, AfterValidator(checked_model)]


class Defaults(Section):
    agent: AgentName | None = None


class PoolSettings(Section):
    """How many tasks run at once, and for how long."""

    max_concurrent: int = Field(default=5, ge=1, le=100, alias="maxConcurrent")
    timeout_seconds: float = Field(default=900, gt=0, alias="timeoutSeconds")


class TaskServerSettings(Section):
    model: _Model | None = None
    fallback_model: _Model | None = Field(default=None, alias="fallbackModel")
    defaults: Defaults = Field(default_factory=Defaults)
    pool: PoolSettings = Field(default_factory=PoolSettings)
