"""opencode's permission rules, evaluated as opencode does: the last one that matches wins."""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ..jsonio import objects

_STRICTNESS = {"allow": 0, "ask": 1}  # anything else denies


class Rule(NamedTuple):
    action: str  # a wildcard, as is the resource
    resource: str
    effect: str


type Rules = list[Rule]


def rules_in(reported: object) -> Rules:
    """From v1's form or v2's, in which `action` means different things."""
    return [
        Rule(str(rule["permission"]), str(rule.get("pattern")), str(rule.get("action")))
        if "permission" in rule
        else Rule(str(rule.get("action")), str(rule.get("resource")), str(rule.get("effect")))
        for rule in objects(reported)
    ]


def matches(wildcard: str, text: str) -> bool:
    return _pattern(wildcard).fullmatch(text.replace("\\", "/")) is not None


def deciding_rule(rules: Rules, action: str, resource: str) -> Rule:
    for rule in reversed(rules):
        if matches(rule.action, action) and matches(rule.resource, resource):
            return rule
    return Rule(action, "*", "ask")


def allows(rules: Rules, action: str, resource: str) -> bool:
    """Whether this runs without asking the user."""
    return deciding_rule(rules, action, resource).effect == "allow"


def allows_all(rules: Rules, action: str) -> bool:
    """Whether this action runs without asking the user, whatever its resource."""
    for rule in reversed(rules):
        if matches(rule.action, action) and (rule.effect != "allow" or rule.resource == "*"):
            return rule.effect == "allow"
    return False


def widenings(rules: Rules, than: Rules) -> Iterator[Rule]:
    """The restrictions in `than` that `rules` lack. Each rule's wildcards are the test cases."""
    every = than + rules
    for action in dict.fromkeys(rule.action for rule in every):
        resources = (rule.resource for rule in every if matches(rule.action, action))
        for resource in dict.fromkeys(resources):
            own, others = (deciding_rule(side, action, resource).effect for side in (rules, than))
            if _STRICTNESS.get(own, 2) < _STRICTNESS.get(others, 2):
                yield Rule(action, resource, others)


@lru_cache(maxsize=4096)
def _pattern(wildcard: str) -> re.Pattern[str]:
    pattern = re.escape(wildcard.replace("\\", "/")).replace(r"\*", ".*").replace(r"\?", ".")
    if pattern.endswith(r"\ .*"):
        pattern = pattern.removesuffix(r"\ .*") + "( .*)?"
    return re.compile(pattern, re.DOTALL | (re.IGNORECASE if os.name == "nt" else re.NOFLAG))
