"""Splits a PowerShell or cmd command into pipelines of words. None if it holds anything more."""

import re

type Pipelines = list[list[list[str]]]  # a pipeline is a list of commands, a command of words

_TOKEN = re.compile(
    r"""[ \t\r]+ | \#[^\n]* | (?:2|\*)>\s*(?:\$null|nul\b|&1)
      | (?P<next>;|\n|&&|\|\|) | (?P<pipe>\|)
      | (?P<block>\{[^{}]*\})
      | (?P<word>(?:'[^']*'|"[^"]*"|[^\s'"{}()<>|&;@])+)""",
    re.VERBOSE | re.IGNORECASE,
)
# Code inside a string, and quotes that another shell would end elsewhere.
_UNCLEAR = re.compile(r"""`|\$[({]|\\['"]|\^["&|<>]|[\u2018-\u201e]""")
_WINDOWS_NAME = re.compile(r"(?i)\b([a-z]+-(childitem|string|object)|gci|sls|findstr|dir|tree)\b")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_BARE_VARIABLE = re.compile(r"\$(?!env:|pwd\b|home\b|true\b|false\b)", re.IGNORECASE)


def pipelines(command: str, *, surely_windows: bool = False) -> Pipelines | None:
    if _UNCLEAR.search(command):
        return None
    found: Pipelines = [[[]]]
    at = 0
    while at < len(command):
        token = _TOKEN.match(command, at)
        if token is None or (token["word"] and _BARE_VARIABLE.match(token["word"])):
            return None
        at = token.end()
        if token["next"] and found[-1][-1]:
            found.append([[]])
        elif token["pipe"]:
            found[-1].append([])
        elif word := token["block"] or token["word"]:
            found[-1][-1].append(word if token["block"] else _QUOTED.sub(r"\1\2", word))
    found = [pipeline for pipeline in found if pipeline != [[]]]
    stages = [stage for pipeline in found for stage in pipeline]
    if not all(stages):
        return None
    is_windows = surely_windows or any(_WINDOWS_NAME.match(stage[0]) for stage in stages)
    return found if is_windows else None
