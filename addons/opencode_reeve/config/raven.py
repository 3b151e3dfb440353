"""The settings in raven-config.json."""

from pydantic import Field

from .loading import Section


class RavenSettings(Section):
    HARMLESS = ("stats",)
    WITHOUT_EFFECT = (
        "reasoning_effort",
        "instructions",
        "routeTools",
        "routeToolKeywords",
        "raven_seek",
        "raven_mcp",
    )

    enabled: bool = True
    model: str | None = None
    timeout: float = Field(default=60, gt=0)
    verbatim_bytes: int = Field(default=8192, ge=0)
    exclude_agents: list[str] = Field(default=[], alias="excludeAgents")
    exclude_tools: list[str] = Field(default=[], alias="excludeTools")
