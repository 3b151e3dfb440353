"""The four model APIs behind one interface. Nothing here does I/O."""

from .anthropic import Anthropic
from .calls import StreamingCall as StreamingCall
from .capabilities import Capabilities as Capabilities
from .chat import Chat
from .conversation import (
    Conversation as Conversation,
    Message as Message,
    UntranslatableError as UntranslatableError,
)
from .dialect import Dialect as Dialect
from .errors import ApiError as ApiError
from .gemini import Gemini
from .neutral import Answer as Answer, Call as Call, Usage as Usage
from .reader import ResponseReader as ResponseReader
from .request import Request as Request, ToolUse as ToolUse
from .responses import Responses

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
