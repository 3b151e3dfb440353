"""OpenAI's Responses API."""

import re

from ..openai_common import OpenAIDialect
from ..sse import event
from .adapt import adapt_history, adapt_settings
from .encode import encode
from .reader import ResponsesApiReader
from .request import ResponsesApiRequest
from .writer import ResponsesApiWriter


class Responses(OpenAIDialect):
    name = "responses"
    request = ResponsesApiRequest
    reader = ResponsesApiReader
    writer = ResponsesApiWriter
    endpoint = "/responses"
    path_end = re.compile(r"/responses/?$")
    sure_path_end = re.compile(r"^(/openai)?/v1/responses/?$")
    signs_per_account = True
    encode = staticmethod(encode)
    adapt_history = staticmethod(adapt_history)
    adapt_settings = staticmethod(adapt_settings)

    def error_event(self, message: str) -> bytes:
        # The API's reference has the fields at the top; the API itself nests them under `error`.
        nested = self.error_body(502, message)
        return event(nested["error"] | nested | {"type": "error", "sequence_number": 0}, "error")
