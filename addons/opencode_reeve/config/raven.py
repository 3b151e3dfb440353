"""The settings in raven-config.json."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from ..dialects.capabilities import Effort
from .loading import Section

_BLANK_IS_UNSET = BeforeValidator(lambda value: None if value == "" else value)


class RavenSettings(Section):
    enabled: bool = True
    model: Annotated[str | None, _BLANK_IS_UNSET] = None
    reasoning_effort: Annotated[Effort | None, _BLANK_IS_UNSET] = None
    timeout: float = Field(default=60, gt=0)
    verbatim_bytes: int = Field(default=8192, ge=0)
    instructions: str = ""
    exclude_agents: list[str] = Field(default=[], alias="excludeAgents")
    exclude_tools: list[str] = Field(default=[], alias="excludeTools")
    route_tools: list[str] | None = Field(default=None, alias="routeTools")
    route_tool_keywords: list[str] = Field(default=[], alias="routeToolKeywords")


class RavenFile(RavenSettings):
    """The file as written. opencode-raven 1.x put settings at the top level, 2.x in a section."""

    HARMLESS = ("stats",)
    WITHOUT_EFFECT = (
        "raven_mcp",
        "routeMcpServers",
        "allowBundledMCPServers",
        "onDemandMcpServers",
    )

    raven_seek: RavenSettings | None = None
    raven_instructions: str = Field(default="", alias="ravenInstructions")


def merged(*files: RavenFile) -> RavenSettings:
    """Later files win. Within a file, the top level wins over the section."""
    values: dict[str, object] = {}
    for file in files:
        values |= {"instructions": file.raven_instructions} if file.raven_instructions else {}
        for part in filter(None, (file.raven_seek, file)):
            given = part.model_fields_set & RavenSettings.model_fields.keys()
            values |= {name: getattr(part, name) for name in given}
    return RavenSettings().model_copy(update=values)
