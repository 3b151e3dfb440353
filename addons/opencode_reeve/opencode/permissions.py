"""opencode's permission rules, in the forms of both versions.

Within one list the last rule that matches wins. How several lists merge differs by version and
by key order, so where more than one has a say, Reeve takes only a unanimous "allow" as certain.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..dialects.jsonio import Json

# v2 reads v1's names as its own.
_SAME_ACTION = {"task": "subagent", "subagent": "task", "bash": "shell", "shell": "bash"}


@dataclass(frozen=True, slots=True)
class Rule:
    action: str
    resource: str
    allows: bool  # False for "ask", "deny" and anything not understood

    def covers(self, action: str) -> bool:
        return matches(self.action, action) or self.action == _SAME_ACTION.get(action)


type Rules = list[Rule]

_NOT_UNDERSTOOD = Rule("*", "*", allows=False)


def matches(wildcard: str, text: str) -> bool:
    if "{env:" in wildcard or "{file:" in wildcard:
        return True  # filled in from what Reeve cannot see
    pattern = re.escape(wildcard.replace("\\", "/")).replace(r"\*", ".*").replace(r"\?", ".")
    if pattern.endswith(r"\ .*"):
        pattern = pattern.removesuffix(r"\ .*") + "( .*)?"
    return re.fullmatch(pattern, text.replace("\\", "/"), re.DOTALL) is not None


def rule_lists(section: Json) -> list[Rules]:
    """The rules of a config's top level, or of one agent."""
    forms = (("tools", _switches), ("permission", _table), ("permissions", _list))
    return [read(section[key]) for key, read in forms if section.get(key) is not None]


def verdict(lists: Iterable[Rules], action: str, resource: str) -> bool | None:
    """Whether the rules certainly allow this, unasked. None if they say nothing of it."""
    matching = [
        [rule for rule in rules if rule.covers(action) and matches(rule.resource, resource)]
        for rules in lists
    ]
    speaking = [rules for rules in matching if rules]
    if len(speaking) == 1 and _is_certain(speaking[0][-1], action):
        return speaking[0][-1].allows
    return all(rule.allows for rules in speaking for rule in rules) if speaking else None


def mentions(lists: Iterable[Rules], action: str) -> bool:
    return any(rule.covers(action) for rules in lists for rule in rules)


def _is_certain(rule: Rule, action: str) -> bool:
    """A rule that only may apply cannot be trusted to overrule an earlier one."""
    return matches(rule.action, action) and not re.search(
        "{(env|file):", rule.action + rule.resource
    )


def _switches(value: Any) -> Rules:
    if not isinstance(value, dict):
        return [_NOT_UNDERSTOOD]
    return [Rule(tool, "*", on is True) for tool, on in value.items()]


def _table(value: Any) -> Rules:
    rules = []
    for action, entry in (value if isinstance(value, dict) else {"*": value}).items():
        effects = entry if isinstance(entry, dict) else {"*": entry}
        rules += [Rule(str(action), str(it), effect == "allow") for it, effect in effects.items()]
    return rules


def _list(value: Any) -> Rules:
    return [
        Rule(str(it.get("action", "*")), str(it.get("resource", "*")), it.get("effect") == "allow")
        if isinstance(it, dict)
        else _NOT_UNDERSTOOD
        for it in (value if isinstance(value, list) else [value])
    ]
