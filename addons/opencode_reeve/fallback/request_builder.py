"""The client's request, written out for each target."""

from ..dialects import Request
from ..dialects.request import as_untranslatable
from ..dialects.translation import translate
from ..jsonio import Json, dumps, loads
from ..transport.messages import HttpRequest
from .signatures import SignatureOrigins
from .targets import Target


class RequestBuilder:
    """Adapts or translates one request, as each target needs it."""

    def __init__(self, request: Request, sent: HttpRequest, origins: SignatureOrigins) -> None:
        """`sent` holds the request as it now is."""
        self._request = request
        self._sent = sent
        self._origins = origins
        self._requested = origins.requested
        self._for_requested = sent
        if origins.provider_changed and not self._requested.is_tier:
            body = self._with_own_history(self._requested)
            if body != request.body:
                self._for_requested = sent.with_body(dumps(body))

    @property
    def was_modified(self) -> bool:
        """Whether the requested model gets other bytes than the client sent."""
        return self._for_requested is not self._sent

    def build(self, target: Target) -> HttpRequest:
        """Raises UntranslatableError."""
        if target is self._requested:
            return self._for_requested
        if target.dialect is self._requested.dialect:
            with as_untranslatable():
                body = self._with_own_history(target)
                target.dialect.adapt_settings(body, target.capabilities)
        else:
            saved_reasoning = self._origins.saved_reasoning(target)
            body = translate(self._request, target.dialect, target.capabilities, saved_reasoning)
        return target.http_request(body, self._sent, self._request, self._origins.conversation)

    def _with_own_history(self, target: Target) -> Json:
        sent, is_compressed = self._sent.body, "content-encoding" in self._sent.headers
        # Parsing is the quickest deep copy.
        body: Json = loads(dumps(self._request.body) if is_compressed else sent)
        target.dialect.adapt_history(body, target.capabilities, self._origins.is_own(target))
        return body
