"""The interface that each model API implements."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar

from ..jsonio import Json, dumps
from .call_ids import for_client
from .capabilities import Capabilities, IsOwn, SavedReasoning
from .conversation import Conversation, Modality
from .neutral import Answer
from .reader import ResponseReader
from .request import Request
from .sse import event
from .writer import ResponseWriter


class Dialect(ABC):
    """One model API: its URLs and headers, and the codecs of its requests and responses."""

    name: ClassVar[str]
    request: ClassVar[type[Request]]
    reader: ClassVar[type[ResponseReader]]
    writer: ClassVar[type[ResponseWriter]]
    version_path: ClassVar[str] = "/v1"  # how a base URL usually ends
    endpoint: ClassVar[str]  # what follows a provider's base URL
    path_end: ClassVar[re.Pattern[str]]  # finds that endpoint in a path
    sure_path_end: ClassVar[re.Pattern[str]]  # the forms that no other kind of service uses
    key_header: ClassVar[str] = "authorization"
    # Headers that a provider needs to interpret the body, so every target gets them.
    protocol_headers: ClassVar[tuple[str, ...]] = ()
    modalities: ClassVar[tuple[Modality, ...]] = ("image", "pdf")  # those that `encode` writes
    signs_per_account: ClassVar[bool] = False  # else any key of the provider reads a signature

    def read_response(self, body: bytes) -> ResponseReader:
        """Read a complete response at once."""
        reader = self.reader()
        reader.feed(body)
        reader.end()
        return reader

    def base_of(self, url: str) -> str:
        """A URL without its query and this API's endpoint."""
        return self.path_end.sub("", url.partition("?")[0])

    def url(self, base: str, model: str, like: Request | None = None) -> str:
        """The URL for `model`, streamed or not as the request `like` is. Streamed by default."""
        return base + self.endpoint

    def key_headers(self, key: str) -> dict[str, str]:
        return {self.key_header: f"Bearer {key}" if self.key_header == "authorization" else key}

    def headers_for(self, body: Json, sent: dict[str, str]) -> dict[str, str]:
        """The protocol headers that `body` needs, given those that the client `sent` with it."""
        return sent

    def is_signed_reasoning(self, part: Json) -> bool:
        """Whether this object of a body holds text that its provider checks against a signature."""
        return False

    def response(self, answer: Answer, request: Request) -> tuple[str, bytes]:
        """The content type and body of `answer`, in the form that `request` asks for."""
        writer = self.writer(request, request.model or "")
        writer.write("text", answer.text)
        if answer.call:
            writer.open_call(for_client(None), answer.call.name)
            writer.write("call", dumps(answer.call.arguments).decode())
        writer.finish("tool_calls" if answer.call else "stop", answer.usage)
        return writer.content_type, writer.take()

    @abstractmethod
    def encode(
        self, conversation: Conversation, capabilities: Capabilities, saved: SavedReasoning
    ) -> Json:
        """A new body, which the two `adapt` methods then make acceptable to the target."""

    @abstractmethod
    def adapt_history(self, body: Json, capabilities: Capabilities, is_own: IsOwn) -> None:
        """Change, in place, what the target would refuse in turns that another model wrote."""

    @abstractmethod
    def adapt_settings(self, body: Json, capabilities: Capabilities) -> None:
        """Set the model, and change, in place, the settings that it would refuse."""

    @abstractmethod
    def error_body(self, status: int, message: str, code: str | None = None) -> Json: ...

    def error_event(self, message: str) -> bytes:
        """The event that reports a server error in mid-stream."""
        return event(self.error_body(502, message))
