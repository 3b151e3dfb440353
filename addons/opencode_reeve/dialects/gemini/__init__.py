"""Google's Gemini API."""

from urllib.parse import quote

from ...jsonio import Json
from ..dialect import Dialect
from ..request import Request
from ..sse import event
from .adapt import adapt_history, adapt_settings
from .encode import encode
from .reader import GeminiReader
from .request import ENDPOINT, GeminiRequest
from .writer import GeminiWriter

_ERROR_STATUSES = {404: "NOT_FOUND", 424: "FAILED_PRECONDITION", 429: "RESOURCE_EXHAUSTED"}


class Gemini(Dialect):
    name = "gemini"
    request = GeminiRequest
    reader = GeminiReader
    writer = GeminiWriter
    version_path = "/v1beta"
    endpoint = "/models/{model}:streamGenerateContent"
    path_end = sure_path_end = ENDPOINT
    key_header = "x-goog-api-key"
    modalities = ("image", "pdf", "audio", "video")
    encode = staticmethod(encode)
    adapt_history = staticmethod(adapt_history)
    adapt_settings = staticmethod(adapt_settings)

    def url(self, base: str, model: str, like: Request | None = None) -> str:
        method = "streamGenerateContent?alt=sse"
        if like and not like.wants_events:
            method = "streamGenerateContent" if like.stream else "generateContent"
        return f"{base}/models/{quote(model, safe='')}:{method}"

    def error_body(self, status: int, message: str, code: str | None = None) -> Json:
        name = _ERROR_STATUSES.get(status, "UNAVAILABLE" if status >= 500 else "INVALID_ARGUMENT")
        return {"error": {"code": status, "message": message, "status": name}}

    def error_event(self, message: str) -> bytes:
        return event(self.error_body(503, message))
