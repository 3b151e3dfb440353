"""Who wrote which turn of a conversation that has changed hands.

A provider takes back only the reasoning that it signed itself, and some insist on that. A client
cannot keep this straight, as it does not know that the provider changed. So Reeve notes the
issuer of each signature that another target gave, and keeps what a translation could not carry.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

from ..dialects import Request, ResponseReader
from ..dialects.capabilities import IsOwn, SavedReasoning
from ..jsonio import Json
from ..state.store import SessionState, Store
from .targets import Target

_THOUGHT_DAYS = 30  # a provider needs them within a turn; after that they only help its cache
_OPENING_CHARACTERS = 2000


@dataclass(frozen=True)
class SignatureOrigins:
    name: str  # the same on every turn
    requested: Target
    # The session's, which outlasts a compaction, and the first message's, which a fork shares.
    # Any other conversation that opens with the same words shares that one too.
    shelves: list[SessionState]
    request: Request

    @classmethod
    async def of(
        cls, store: Store, request: Request, session: str | None, requested: Target
    ) -> "SignatureOrigins":
        first = next(request.text_parts(), None)
        opening = _digest(first.text[:_OPENING_CHARACTERS] if first else "")
        names = [session, opening] if session else [opening]
        return cls(names[0], requested, [await store.shelf(name) for name in names], request)

    @property
    def provider_changed(self) -> bool:
        """Whether the history may hold a turn that the asked model did not write."""
        *of_session, of_opening = self.shelves
        if any(shelf.get("moved") for shelf in of_session):
            return True
        return bool(of_opening.get("moved")) and self._holds_foreign_turn()

    def is_own(self, target: Target) -> IsOwn:
        issuer, unnoted = _issuer(target), _issuer(self.requested)
        return lambda signature: (self._get(f"issuer {_digest(signature)}") or unnoted) == issuer

    def saved_reasoning(self, target: Target) -> SavedReasoning:
        issuer = _issuer(target)

        def of_call(call_id: str) -> Json | None:
            found: Json | None = self._get(f"thoughts {issuer} {call_id}")
            return found

        return of_call

    def note(self, target: Target, reader: ResponseReader, translated_call: str | None) -> None:
        """`translated_call` is the client's id of the response's first call, if it was translated."""
        if target is self.requested:
            return
        issuer = _issuer(target)
        # A translation shows the client reasoning, and none of the signatures.
        same_api = target.dialect is self.requested.dialect
        signed = reader.signatures if same_api else []
        signatures = signed if any(signed) else [reader.reasoning.strip()]
        call_ids = [call.id for call in reader.calls] if same_api else [translated_call]
        self.note_foreign_turn()
        for shelf in self.shelves:
            for signature in filter(None, signatures):
                shelf.put(f"issuer {_digest(signature)}", issuer)
        for call_id in filter(None, call_ids):
            self.shelves[-1].put(f"call {_digest(call_id)}", True)
        if translated_call and (saved_reasoning := reader.reasoning_blocks):
            key = f"thoughts {issuer} {translated_call}"
            self.shelves[0].put(key, saved_reasoning, days=_THOUGHT_DAYS)

    def note_foreign_turn(self) -> None:
        for shelf in self.shelves:
            shelf.put("moved", True)

    def _holds_foreign_turn(self) -> bool:
        request = self.request
        call_ids = (str(use.call_id) for use in request.uses if use.call_id)
        return (
            request.has_foreign_turn
            or any(
                self._get(f"issuer {_digest(signature)}")
                for signature in request.signatures()
                if signature
            )
            or any(self._get(f"call {_digest(call_id)}") for call_id in call_ids)
        )

    def _get(self, key: str) -> Any:
        return next(filter(None, (shelf.get(key) for shelf in self.shelves)), None)


def _issuer(target: Target) -> str:
    maker = (target.model or "").rpartition("/")[0]  # a router has many behind one address
    key = target.credential.name if target.dialect.signs_per_account else ""
    return f"{target.provider}:{maker}:{target.dialect.name}:{key}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
