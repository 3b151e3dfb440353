"""How much a Gemini model thinks: by a budget of tokens in 2.5, by a level from 3 on."""

from ..jsonio import Json
from ..traits import Traits, budget_for, effort_for

_BUDGET_RANGE = (512, 24576)  # what every 2.5 model takes


def effort_of(config: Json) -> str | None:
    thinking = config.get("thinkingConfig") or {}
    budget = thinking.get("thinkingBudget")
    if level := thinking.get("thinkingLevel"):
        return str(level).lower()
    return effort_for(budget) if isinstance(budget, int) and budget >= 0 else None


def set_effort(config: Json, effort: str | None, traits: Traits) -> None:
    config.pop("thinkingConfig", None)
    if not (traits.reasons or (effort and traits.reasons is None)):
        return
    config["thinkingConfig"] = thinking = dict[str, object](includeThoughts=True)
    if effort and traits.thinking_budget:
        least, most = _BUDGET_RANGE
        thinking["thinkingBudget"] = min(max(budget_for(effort), least), most)
    elif level := traits.effort_near(effort):
        thinking["thinkingLevel"] = level


def fit_thinking(config: Json, traits: Traits) -> None:
    thinking = config.get("thinkingConfig")
    if not isinstance(thinking, dict) or traits.reasons is None:
        return
    level_refused = "thinkingLevel" in thinking and effort_of(config) not in traits.efforts
    budget_refused = "thinkingBudget" in thinking and not traits.thinking_budget
    if level_refused or budget_refused or not traits.reasons:
        set_effort(config, effort_of(config), traits)
