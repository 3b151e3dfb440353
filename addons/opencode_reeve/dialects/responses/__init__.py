"""OpenAI's Responses API."""

import re

from ..dialect import Dialect
from ..jsonio import Json
from ..openai_common import error_body
from ..sse import event
from .encode import encode
from .fit import fit_history, fit_settings
from .reader import ResponsesReader
from .request import ResponsesRequest
from .writer import ResponsesWriter


class Responses(Dialect):
    name = "responses"
    request = ResponsesRequest
    reader = ResponsesReader
    writer = ResponsesWriter
    endpoint = "/responses"
    path_end = re.compile(r"/responses/?$")
    sure_path_end = re.compile(r"^(/openai)?/v1/responses/?$")
    signs_per_account = True
    encode = staticmethod(encode)
    fit_history = staticmethod(fit_history)
    fit_settings = staticmethod(fit_settings)

    def error_body(self, status: int, message: str, code: str | None = None) -> Json:
        return error_body(status, message, code)

    def error_event(self, message: str) -> bytes:
        # The API's reference has the fields at the top; the API itself nests them under `error`.
        nested = self.error_body(502, message)
        return event(nested["error"] | nested | {"type": "error", "sequence_number": 0}, "error")
