"""What a model accepts: from the catalog, and from what its provider is known to refuse."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

from ..dialects import Capabilities
from ..dialects.capabilities import EFFORTS
from .catalog import Model

# Settings that one vendor added to an API, and that a strict host of that API refuses.
_VENDOR_KEYS = frozenset(
    (
        "thinking",
        "enable_thinking",
        "chat_template_kwargs",
        "tool_stream",
        "usage",
        "provider",
        "transforms",
        "cache_control",
        "promptCacheKey",
    )
)
_OPENAI_KEYS = frozenset(("store", "prompt_cache_key", "verbosity", "safety_identifier"))
_OPENAI: dict[str, Any] = {
    "developer_role": True,
    "output_cap_key": "max_completion_tokens",
    "refused_keys": _VENDOR_KEYS,
}
_STRICT: dict[str, Any] = {
    "reasoning_content": "refused",
    "refused_keys": _VENDOR_KEYS | _OPENAI_KEYS | {"reasoning"},
}
_MISTRAL_IDS: dict[str, Any] = {"short_call_ids": True, "refuses_user_after_result": True}
_WANTS_REASONING_BACK: dict[str, Any] = {
    "reasoning_content": "required",
    "output_cap_key": "max_tokens",
}

# Each is matched against "<provider> <host> <model>". Later lines win.
_PROVIDER_QUIRKS: tuple[tuple[str, dict[str, Any]], ...] = (
    (r"deepseek|kimi|moonshot|glm-", _WANTS_REASONING_BACK),
    (r"mistral|devstral|codestral|magistral", _MISTRAL_IDS),
    (r"^(openai|azure\S*) | api\.openai\.com |\.azure\.com ", _OPENAI),
    (r"^(groq|cerebras) | api\.(groq\.com|cerebras\.ai) ", _STRICT),
    (
        r"^mistral | api\.mistral\.ai ",
        _STRICT
        | {
            "output_cap_key": "max_tokens",
            "refused_keys": _STRICT["refused_keys"] | {"stream_options", "user", "seed"},
        },
    ),
    (r"openrouter.* anthropic/", {"cache_markers": "plain"}),
    (r"^anthropic | api\.anthropic\.com ", {"cache_markers": "timed"}),
    (r"gemini-[12]\.", {"checks_signatures": False, "thinking_budget": True}),
)
_CLAUDE = re.compile(r"claude-[a-z]+-(\d)(?:[-.](\d)\b)?")


def capabilities_of(
    provider: str, host: str, name: str, catalog_entry: Model | None
) -> Capabilities:
    capabilities = _by_name(provider, host, name)
    if catalog_entry is None:
        return capabilities
    options = {option.type: option for option in catalog_entry.reasoning_options or ()}
    efforts = options["effort"].values if "effort" in options else ()
    wants_back = catalog_entry.interleaved == {"field": "reasoning_content"}
    if wants_back and capabilities.reasoning_content == "accepted":
        capabilities = replace(capabilities, reasoning_content="required")
    return replace(
        capabilities,
        output_limit=catalog_entry.limit.output,
        takes_temperature=catalog_entry.temperature is not False,
        reasons=catalog_entry.reasoning,
        efforts=tuple(effort for effort in EFFORTS if effort in efforts) or capabilities.efforts,
        thinking_budget="budget_tokens" in options or capabilities.thinking_budget,
    )


@lru_cache(maxsize=1024)
def _by_name(provider: str, host: str, name: str) -> Capabilities:
    capabilities = Capabilities(name)
    for pattern, quirks in _PROVIDER_QUIRKS:
        if re.search(pattern, f"{provider} {host} {name}", re.IGNORECASE):
            capabilities = replace(capabilities, **quirks)
    claude = _CLAUDE.search(name)
    version = (int(claude[1]), int(claude[2] or 0)) if claude else (0, 0)
    if version >= (4, 7):  # these take an effort, and refuse a budget
        efforts = ("low", "medium", "high")
        return replace(capabilities, efforts=efforts, binds_thinking=version >= (5, 1))
    return capabilities
