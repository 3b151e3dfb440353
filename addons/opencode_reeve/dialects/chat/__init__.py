"""OpenAI's chat completions, which most other providers implement too."""

import re

from ...jsonio import Json
from ..openai_common import OpenAIDialect
from .adapt import adapt_history, adapt_settings
from .encode import encode
from .reader import ChatReader
from .request import ChatRequest
from .writer import ChatWriter


class Chat(OpenAIDialect):
    name = "chat"
    request = ChatRequest
    reader = ChatReader
    writer = ChatWriter
    endpoint = "/chat/completions"
    path_end = sure_path_end = re.compile(r"/chat/completions/?$")
    encode = staticmethod(encode)
    adapt_history = staticmethod(adapt_history)
    adapt_settings = staticmethod(adapt_settings)

    def is_signed_reasoning(self, part: Json) -> bool:
        return part.get("type") == "reasoning.text" and bool(part.get("signature"))
