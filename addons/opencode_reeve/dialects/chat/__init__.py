"""OpenAI's chat completions, which most other providers speak too."""

import re

from ...jsonio import Json
from ..dialect import Dialect
from ..openai_common import error_body
from ..sse import event
from .adapt import adapt_history, adapt_settings
from .encode import encode
from .reader import ChatReader
from .request import ChatRequest
from .writer import ChatWriter


class Chat(Dialect):
    name = "chat"
    request = ChatRequest
    reader = ChatReader
    writer = ChatWriter
    endpoint = "/chat/completions"
    path_end = sure_path_end = re.compile(r"/chat/completions/?$")
    encode = staticmethod(encode)
    adapt_history = staticmethod(adapt_history)
    adapt_settings = staticmethod(adapt_settings)

    def error_body(self, status: int, message: str, code: str | None = None) -> Json:
        return error_body(status, message, code)

    def is_signed_reasoning(self, part: Json) -> bool:
        return part.get("type") == "reasoning.text" and bool(part.get("signature"))

    def error_event(self, message: str) -> bytes:
        return event(self.error_body(502, message))
