"""The one interface behind which each model API stands."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar

from .jsonio import Json, dumps
from .neutral import Answer
from .reader import ReplyReader
from .request import Request


class Dialect(ABC):
    name: ClassVar[str]
    request: ClassVar[type[Request]]
    reader: ClassVar[type[ReplyReader]]
    version_path: ClassVar[str] = "/v1"  # how a base URL usually ends
    endpoint: ClassVar[str]  # what follows a provider's base URL
    path_end: ClassVar[re.Pattern[str]]  # finds that endpoint in a path
    sure_path_end: ClassVar[re.Pattern[str]]  # the forms that no other kind of service uses
    key_header: ClassVar[str] = "authorization"
    # Headers that say what a body means, and so go with it to any host.
    protocol_headers: ClassVar[tuple[str, ...]] = ()
    required_headers: ClassVar[dict[str, str]] = {}

    def base_of(self, url: str) -> str:
        """A URL without its query and this API's endpoint."""
        return self.path_end.sub("", url.partition("?")[0])

    def url(self, base: str, model: str, like: Request | None = None) -> str:
        """Where to send `like`, or else a streamed request, for `model`."""
        return base + self.endpoint

    def key_headers(self, key: str) -> dict[str, str]:
        return {self.key_header: f"Bearer {key}" if self.key_header == "authorization" else key}

    def reply(self, answer: Answer, request: Request) -> tuple[str, bytes]:
        """The content type and body of `answer`, in the form that `request` asks for."""
        if request.stream:
            return "text/event-stream", b"".join(self.events(answer, request.model or ""))
        return "application/json", dumps(self.document(answer, request.model or ""))

    @abstractmethod
    def question(self, model: str, instructions: str, text: str, max_output: int) -> Json:
        """The body of a streamed request of Reeve's own."""

    @abstractmethod
    def document(self, answer: Answer, model: str) -> Json: ...

    @abstractmethod
    def events(self, answer: Answer, model: str) -> list[bytes]: ...

    @abstractmethod
    def error_body(self, status: int, message: str) -> Json:
        """A failure on the server's side, which clients retry."""

    @abstractmethod
    def error_event(self, message: str) -> bytes:
        """The same in mid-stream."""
