"""What a request tells of the opencode session that made it."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

from ..dialects import Request
from .plugin_report import Origin

type RequestKind = Literal["turn", "title", "compaction", "raven"]

# opencode gives up on a request after 300 s of silence.
CLIENT_TIMEOUT_SECONDS = 280

_TITLE_PROMPTS = ("You are a title generator", "You name conversations")
_COMPACTION_PROMPT = "You are a context summarization agent"
_COMPACTION_ORDERS = (
    "You MUST summarize the conversation above",
    "Update the existing checkpoint in the conversation above",
)
_EXPLORE_PROMPT = "You are a file search specialist"
RAVEN_PROMPT = "You are Raven. You find things out for another agent, and change nothing."
_STOCK_PROMPT = re.compile(r"You are (an AI agent running in )?opencode", re.IGNORECASE)
_PLAN_REMINDER = re.compile(r"(?i)<system-reminder>\s*(You are in |# )?Plan mode")
_BUILD_REMINDER = re.compile(r"<system-reminder>\s*(You are NO LONGER in Plan|Your operational m)")
_SUBAGENT_PREFIX = "You are a subagent spawned by another session.\n"
_QUOTED_FOR_TITLE = re.compile(r"<message>\n(.*)\n</message>", re.DOTALL)
_BEFORE_A_FILE = ("Called the ", "Reading MCP resource", "Attached ")
_REMINDER = re.compile(r"<system-(reminder|update)>.*", re.DOTALL)
_DIRECTORY = re.compile(r"<env>[^<]{0,500}?Working directory: ([^\r\n]+)")
_PROVIDER = re.compile(r"- Provider ID: (\S+)|The exact model ID is ([^/\s]+)/")


class Caller:
    """Who made a request. For a client other than opencode, `session` is None."""

    def __init__(
        self, headers: Mapping[str, str], request: Request | None, origin: Origin | None = None
    ) -> None:
        self.origin = origin  # None without the plugin
        self.report = origin.report if origin else None
        self.run = origin.report.run if origin else ""  # names one start of opencode
        self.session = headers.get("x-opencode-session-id")
        self.parent = headers.get("x-opencode-parent-session-id")
        self._request = request if self.session else None
        self.system = self._request.system() if self._request else ""

    @cached_property
    def kind(self) -> RequestKind:
        if self._request is None:
            return "turn"
        if self.system.startswith(_TITLE_PROMPTS):
            return "title"
        if self.system.startswith(_COMPACTION_PROMPT):
            return "compaction"
        last = self._request.new_text_parts()[-1:]
        return "compaction" if last and last[0].text.startswith(_COMPACTION_ORDERS) else "turn"

    @property
    def is_ravens_agent(self) -> bool:
        return self.system.startswith(RAVEN_PROMPT)

    @property
    def has_new_prompt(self) -> bool:
        """False while the model goes on from the results of its calls."""
        return bool(self._request and self.kind == "turn" and not self._request.new_tool_results())

    @cached_property
    def directory(self) -> Path | None:
        if self.report:
            return self.report.directory
        # Instructions that quote an <env> block make it unclear which one is opencode's.
        found = set(_DIRECTORY.findall(self.system))
        return Path(found.pop()) if len(found) == 1 else None

    @cached_property
    def provider(self) -> str | None:
        """opencode's own name for the provider."""
        if self.origin:
            return self.origin.sessions[0].provider
        found = _PROVIDER.search(self.system)
        return found[1] or found[2] if found else None

    @cached_property
    def task(self) -> str | None:
        """The prompt that a subagent was started with."""
        if self._request is None or self.parent is None:
            return None
        first = next(self._request.text_parts(), None)
        return first.text.removeprefix(_SUBAGENT_PREFIX) if first else None

    @cached_property
    def typed(self) -> str | None:
        """What the user has just typed. In a title request, what the title is for."""
        if self._request is None or self.parent or self.kind == "compaction":
            return None
        texts = [part.text.strip() for part in self._request.new_text_parts()]
        if self.kind == "title":
            quoted = _QUOTED_FOR_TITLE.search(texts[-1]) if texts else None
            return quoted[1] if quoted else next(reversed(texts), None)
        # opencode adds texts of its own to the user's: reminders, files, other sessions' reports.
        if any(text.startswith(_BEFORE_A_FILE) for text in texts):
            return None
        own = (_REMINDER.sub("", text).strip() for text in reversed(texts))
        return next((text for text in own if text and not text.startswith("<")), None)

    @cached_property
    def builtin_agent(self) -> str | None:
        """Which of opencode's own agents this is, by its prompt. No header says."""
        if self.kind != "turn":
            return self.kind
        if self.system.startswith(_EXPLORE_PROMPT):
            return "explore"
        if self._request is None or self.parent or not _STOCK_PROMPT.match(self.system):
            return None
        reminded = self._request.raw_contains("<system-reminder>")
        for part in self._request.text_parts(latest_first=True) if reminded else ():
            if _BUILD_REMINDER.match(part.text):
                break
            if _PLAN_REMINDER.match(part.text):
                return "plan"
        return "build"
