"""What the plugin adds to opencode's config: the tiers, the crew, Raven's agent and its command."""

from ..config.model_ref import ModelRef
from ..crew import roster
from ..fallback.tiers import TIERS
from ..jsonio import Json
from ..providers.registry import OWN_PROVIDER
from ..raven import prompts

_TIER = {
    "modalities": {"input": ["text", "image", "pdf"], "output": ["text"]},
    # A chain's models differ. opencode compacts by this, or when a tier says that it must.
    "limit": {"context": 200_000, "output": 32_000},
}


def config_entries(url: str, servers: list[str], *, with_crew: bool) -> Json:
    """`url` is the gate's, and `servers` are the user's MCP servers."""
    tiers = {
        "npm": "@ai-sdk/openai-compatible",
        "name": "Reeve",
        "options": {"baseURL": f"{url}/v1", "apiKey": "none"},
        "models": {ModelRef.parse(ref).model: _TIER for ref in TIERS},
    }
    ravens = prompts.config_entries(servers)
    return {
        "provider": {OWN_PROVIDER: tiers},
        "agent": ravens["agent"] | (roster.agents(servers) if with_crew else {}),
        "command": ravens["command"],
        "skills": [roster.review_skill()],
    }
