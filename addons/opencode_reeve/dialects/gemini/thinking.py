"""How much a Gemini model thinks: by a budget of tokens in 2.5, by a level from 3 on."""

from ...jsonio import Json
from ..capabilities import Capabilities, budget_for, effort_for

_BUDGET_RANGE = (512, 24576)  # what every 2.5 model takes


def effort_of(config: Json) -> str | None:
    thinking = config.get("thinkingConfig") or {}
    budget = thinking.get("thinkingBudget")
    if level := thinking.get("thinkingLevel"):
        return str(level).lower()
    return effort_for(budget) if isinstance(budget, int) and budget >= 0 else None


def set_effort(config: Json, effort: str | None, capabilities: Capabilities) -> None:
    config.pop("thinkingConfig", None)
    if not (capabilities.reasons or (effort and capabilities.reasons is None)):
        return
    config["thinkingConfig"] = thinking = dict[str, object](includeThoughts=True)
    if effort and capabilities.thinking_budget:
        least, most = _BUDGET_RANGE
        thinking["thinkingBudget"] = min(max(budget_for(effort), least), most)
    elif level := capabilities.effort_near(effort):
        thinking["thinkingLevel"] = level


def adapt_thinking(config: Json, capabilities: Capabilities) -> None:
    thinking = config.get("thinkingConfig")
    if not isinstance(thinking, dict) or capabilities.reasons is None:
        return
    level_refused = "thinkingLevel" in thinking and effort_of(config) not in capabilities.efforts
    budget_refused = "thinkingBudget" in thinking and not capabilities.thinking_budget
    if level_refused or budget_refused or not capabilities.reasons:
        set_effort(config, effort_of(config), capabilities)
