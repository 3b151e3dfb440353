"""Anthropic's Messages API."""

import re

from ...jsonio import Json
from ..dialect import Dialect
from ..sse import event
from .adapt import adapt_history, adapt_settings
from .encode import encode
from .reader import AnthropicReader
from .request import AnthropicRequest
from .thinking import BINDING_BETA
from .writer import AnthropicWriter

_ERROR_TYPES = {404: "not_found_error", 429: "rate_limit_error"}


class Anthropic(Dialect):
    name = "anthropic"
    request = AnthropicRequest
    reader = AnthropicReader
    writer = AnthropicWriter
    endpoint = "/messages"
    path_end = re.compile(r"/messages/?$")
    sure_path_end = re.compile(r"^(/anthropic)?/v1/messages/?$")
    key_header = "x-api-key"
    protocol_headers = ("anthropic-version", "anthropic-beta")
    encode = staticmethod(encode)
    adapt_history = staticmethod(adapt_history)
    adapt_settings = staticmethod(adapt_settings)

    def headers_for(self, body: Json, sent: dict[str, str]) -> dict[str, str]:
        flags = [flag.strip() for flag in sent.get("anthropic-beta", "").split(",")]
        # With an OAuth flag, the provider would treat an API key as a login token.
        flags = [flag for flag in flags if flag and not flag.startswith("oauth-")]
        flags = [flag for flag in flags if flag != BINDING_BETA]
        flags += [BINDING_BETA] if "block_binding" in (body.get("thinking") or ()) else []
        version = {"anthropic-version": sent.get("anthropic-version", "2023-06-01")}
        return version | {"anthropic-beta": ",".join(flags)} if flags else version

    def error_body(self, status: int, message: str, code: str | None = None) -> Json:
        kind = _ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def is_signed_reasoning(self, part: Json) -> bool:
        return part.get("type") == "thinking" and bool(part.get("signature"))

    def error_event(self, message: str) -> bytes:
        return event(self.error_body(502, message), "error")
