"""The four model APIs behind one interface. Nothing here does I/O."""

from .anthropic import Anthropic
from .calls import StreamingCall
from .capabilities import Capabilities
from .chat import Chat
from .conversation import Conversation, Message, UntranslatableError
from .dialect import Dialect
from .errors import ApiError
from .gemini import Gemini
from .neutral import Answer, Call, Usage
from .reader import ResponseReader
from .request import Request, ToolUse
from .responses import Responses

__all__ = [
    "ANTHROPIC",
    "CHAT",
    "DIALECTS",
    "GEMINI",
    "RESPONSES",
    "Answer",
    "ApiError",
    "Call",
    "Capabilities",
    "Conversation",
    "Dialect",
    "Message",
    "Request",
    "ResponseReader",
    "StreamingCall",
    "ToolUse",
    "UntranslatableError",
    "Usage",
    "dialect_of_package",
    "dialect_of_path",
]

CHAT, RESPONSES, ANTHROPIC, GEMINI = Chat(), Responses(), Anthropic(), Gemini()
DIALECTS: dict[str, Dialect] = {d.name: d for d in (CHAT, RESPONSES, ANTHROPIC, GEMINI)}

_BY_PACKAGE: dict[str, Dialect] = {
    "@ai-sdk/anthropic": ANTHROPIC,
    "@ai-sdk/google": GEMINI,
    "@ai-sdk/google-vertex": GEMINI,
    "@ai-sdk/azure": RESPONSES,
    "@ai-sdk/openai": RESPONSES,
    "@ai-sdk/xai": RESPONSES,
}
_BY_SHAPE: dict[str, Dialect] = {"completions": CHAT, "responses": RESPONSES}


def dialect_of_path(path: str) -> Dialect | None:
    path = path.partition("?")[0]
    return next((d for d in DIALECTS.values() if d.path_end.search(path)), None)


def dialect_of_package(package: str, shape: str | None = None) -> Dialect:
    """The API of an npm client package, by which the catalog and opencode's config name one."""
    return _BY_SHAPE.get(shape or "") or _BY_PACKAGE.get(package, CHAT)
