"""Which tool calls are searches. A digest invites a repeat, so none may have side effects."""

from dataclasses import dataclass
from typing import Literal

from ..config.raven import RavenSettings
from ..dialects import Call
from ..opencode.code_tool import mcp_tools_in
from ..opencode.search_tools import CODE_TOOL, SEARCH_TOOLS, SHELL_TOOLS, subject_of
from .encoding import SEEK
from .shell import ShellSearch, parse_search

type Output = Literal["matches", "files", "page"] | ShellSearch

_EXA_TOOLS = (
    "web_search_exa web_fetch_exa web_search_advanced_exa company_research_exa crawling_exa "
    "people_search_exa linkedin_search_exa get_code_context_exa "
    "deep_researcher_check deep_search_exa"
)
_MCP_SEARCHES = frozenset(
    (
        "websearch_web_search_exa",
        "context7_resolve-library-id",
        "context7_query-docs",
        "grep_app_searchgithub",
        *(f"exa_{name}" for name in _EXA_TOOLS.split()),
    )
)


@dataclass(frozen=True)
class Searches:
    """Recognises searches by the built-in list and the user's settings."""

    settings: RavenSettings

    def is_named(self, name: str) -> bool:
        """Whether a tool counts as a search tool. For a shell, the command must also be checked."""
        settings, name = self.settings, name.lower()
        if name == SEEK or self._is_excluded(name):
            return False
        usual = (*SEARCH_TOOLS, "bash") if settings.route_tools is None else settings.route_tools
        by_keyword = any(word and word.lower() in name for word in settings.route_tool_keywords)
        return _canonical(name) in map(_canonical, usual) or name in _MCP_SEARCHES or by_keyword

    def may_be_one(self, name: str) -> bool:
        return self.is_named(name) or name == CODE_TOOL

    def output_of(self, call: Call) -> Output | None:
        """What kind of result a search gives. None if `call` is no search, or is malformed."""
        name = call.name.lower()
        if name == CODE_TOOL:
            called = mcp_tools_in(str(call.arguments.get("code")))
            only_searches = called and all(map(self.is_named, called))
            return "page" if only_searches and not self._is_excluded(name) else None
        if not self.is_named(name):
            return None
        if name in SHELL_TOOLS:
            return None if call.arguments.get("background") else parse_search(subject_of(call))
        if name in SEARCH_TOOLS and not subject_of(call):
            return None  # the tool's own error is more useful to the model
        return "matches" if name == "grep" else "files" if name == "glob" else "page"

    def _is_excluded(self, name: str) -> bool:
        return _canonical(name) in map(_canonical, self.settings.exclude_tools)


def _canonical(name: str) -> str:
    return "bash" if name.lower() in SHELL_TOOLS else name.lower()
