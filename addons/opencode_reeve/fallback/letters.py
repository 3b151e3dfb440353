"""The client's request, written out for each target."""

from ..dialects import Request
from ..dialects.jsonio import Json, dumps, loads
from ..dialects.request import as_untranslatable
from ..dialects.translation import translate
from .provenance import Provenance
from .targets import Outgoing, Target


class Letters:
    def __init__(self, request: Request, sent: Outgoing, provenance: Provenance) -> None:
        """`sent` holds the request as it now is."""
        self._request = request
        self._sent = sent
        self._provenance = provenance
        self._asked = provenance.asked
        self._for_asked = sent
        if provenance.has_moved and not self._asked.is_tier:
            body = self._with_own_history(self._asked)
            if body != request.body:
                self._for_asked = sent.with_body(dumps(body))

    @property
    def is_mended(self) -> bool:
        """Whether the model that was asked for gets other bytes than the client sent."""
        return self._for_asked is not self._sent

    def to(self, target: Target) -> Outgoing:
        """Raises UntranslatableError."""
        if target is self._asked:
            return self._for_asked
        if target.dialect is self._asked.dialect:
            with as_untranslatable():
                body = self._with_own_history(target)
                target.dialect.fit_settings(body, target.traits)
        else:
            thoughts = self._provenance.thoughts(target)
            body = translate(self._request, target.dialect, target.traits, thoughts)
        return target.outgoing(body, self._sent, self._request, self._provenance.name)

    def _with_own_history(self, target: Target) -> Json:
        sent, is_compressed = self._sent.body, "content-encoding" in self._sent.headers
        # Parsing is the quickest deep copy.
        body: Json = loads(dumps(self._request.body) if is_compressed else sent)
        target.dialect.fit_history(body, target.traits, self._provenance.is_own(target))
        return body
