"""The history that opencode flattens into one text when it compacts a conversation."""

import re
from collections.abc import Callable

from ..dialects import Call
from ..jsonio import as_object, dumps

CALL_LABEL = "[Assistant tool call]: "

_LABELS = r"User|Assistant[ a-z]*|System update|Synthetic context|Shell|Skill activated[^\]\n]*"
_TOOL_USE = re.compile(
    rf"^{re.escape(CALL_LABEL)}(?P<name>\w+)\((?P<arguments>[^\n]*)\)\n"
    rf"(?P<label>\[Tool (?:result|error)\]: )(?P<result>.*?)"
    rf"(?=\n+\[(?:{_LABELS})\]|\n+</(?:conversation|recent)|\Z)",
    re.MULTILINE | re.DOTALL,
)


def edit_tool_uses(text: str, edit: Callable[[Call, str], tuple[Call, str] | None]) -> str:
    """Put what `edit` returns in place of each call and its result."""

    def replace(found: re.Match[str]) -> str:
        arguments = as_object(found["arguments"])
        edited = arguments is not None and edit(Call(found["name"], arguments), found["result"])
        if not edited:
            return found[0]
        call, result = edited
        new_arguments = dumps(call.arguments).decode()
        return f"{CALL_LABEL}{call.name}({new_arguments})\n{found['label']}{result}"

    return _TOOL_USE.sub(replace, text)
