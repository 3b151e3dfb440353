"""How a call travels to Raven and its result comes back.

Both are whole in the conversation that the client stores. So the model's own calls can be put
back on every later turn, and after a restart, with nothing remembered.
"""

import re
from dataclasses import dataclass
from typing import Literal

from ..dialects import Call
from ..jsonio import as_object, dumps
from ..opencode.search_tools import subject_of
from ..opencode.subagents import dispatch_in, without_file_mentions

SEEK = "raven_seek"

_TITLE_CHARACTERS = 80
_INSTRUCTION = "Run this search exactly as given and report what it finds: "
_CALL_IN_PROMPT = re.compile(re.escape(_INSTRUCTION) + r"(\S+) (\{.*\})\s*", re.DOTALL)
_QUESTION = "Find out, and report with sources: "
_OPENING = re.compile(
    r'<raven result="(raw|digest)"(?: of="(\d{1,12})")?(?: kept="([0-9a-f]{32})")?>\n'
)
_CLOSING = "\n</raven>"


def query_for(call: Call) -> str:
    return f"{_INSTRUCTION}{call.name} {dumps(call.arguments).decode()}"


def title_for(call: Call) -> str:
    """What opencode's screen shows of a carried call."""
    subject = " ".join(str(call.arguments.get("query") or subject_of(call)).split())
    shown = "".join(filter(str.isprintable, subject))
    cut = shown if len(shown) <= _TITLE_CHARACTERS else f"{shown[:_TITLE_CHARACTERS]}..."
    return f"{SEEK}: {cut}" if call.name == SEEK else f"{SEEK}: {call.name} {cut}"


def is_ravens_title(title: str) -> bool:
    return title.partition(":")[0] == SEEK


def prompt_for(call: Call) -> str:
    return without_file_mentions(query_for(call))


def prompt_for_question(question: str) -> str:
    return _QUESTION + without_file_mentions(dumps({"query": question}).decode())


def question_in(prompt: str | None) -> str | None:
    if not (prompt and prompt.startswith(_QUESTION)):
        return None
    query = (as_object(prompt.removeprefix(_QUESTION)) or {}).get("query")
    return query if isinstance(query, str) else None


def call_in(query: object) -> Call | None:
    found = _CALL_IN_PROMPT.fullmatch(query) if isinstance(query, str) else None
    arguments = as_object(found[2]) if found else None
    return Call(found[1], arguments) if found and arguments is not None else None


def original_of_direct(call: Call | None) -> Call | None:
    return call_in(call.arguments.get("query")) if call and call.name == SEEK else None


def original_of_carried(call: Call | None) -> Call | None:
    dispatch = dispatch_in(call)
    if dispatch is None or not is_ravens_title(dispatch.description):
        return None
    question = question_in(dispatch.prompt)
    return call_in(dispatch.prompt) if question is None else Call(SEEK, {"query": question})


@dataclass(frozen=True)
class WrappedResult:
    """A search result on its way back from the subagent that ran the search."""

    text: str
    kind: Literal["raw", "digest"] = "raw"
    of: int = 0  # the bytes of the result that the text stands for, if it is another
    kept: str | None = None  # names the whole text on disk, where opencode may cut this one

    def as_text(self) -> str:
        kept = f' kept="{self.kept}"' if self.kept else ""
        of = f' of="{self.of}"' if self.of else ""
        return f'<raven result="{self.kind}"{of}{kept}>\n{self.text}{_CLOSING}'

    @classmethod
    def found_in(cls, result: str) -> "WrappedResult | None":
        """Take it out of the subagent tool's result. None if Reeve did not write that."""
        opening = _OPENING.search(result, 0, 400)
        if opening is None:
            return None
        text, closed, after = result[opening.end() :].rpartition(_CLOSING)
        if not closed or len(after) > 200:
            text = result[opening.end() :]  # cut by opencode, whose note on that stays
        kind, size, kept = opening.groups()
        return cls(text, "digest" if kind == "digest" else "raw", int(size or 0), kept)
