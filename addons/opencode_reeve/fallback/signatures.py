"""Who wrote which turn of a conversation that has changed provider.

A provider takes back only the reasoning that it signed itself, and some insist on that. A client
cannot keep this straight, as it does not know that the provider changed. So Reeve notes the
issuer of each signature that another target gave, and keeps what a translation could not carry.
"""

import hashlib
from dataclasses import dataclass, field
from itertools import product

from ..dialects import Request, ResponseReader
from ..dialects.capabilities import IsOwn, SavedReasoning
from ..state.notes import FALLBACK_CALL, PROVIDER_CHANGED, SAVED_REASONING, SIGNATURE_ISSUER, Note
from ..state.store import SessionState, Store
from .targets import Target

_OPENING_CHARACTERS = 2000


@dataclass
class SignatureOrigins:
    """Which provider issued each signature in a request's history."""

    request: Request
    requested: Target
    conversation: str = ""  # a name that is the same on every turn
    # The session's, which outlasts a compaction, and the first message's, which a fork shares.
    # Any other conversation that opens with the same words shares that one too.
    states: list[SessionState] = field(default_factory=list)

    async def load(self, store: Store, session: str | None) -> None:
        """Before any edit to the request."""
        first = next(self.request.text_parts(), None)
        opening = _hash(first.text[:_OPENING_CHARACTERS] if first else "")
        self.conversation = session or opening
        self.states = [await store.session(name) for name in (session, opening) if name]

    @property
    def provider_changed(self) -> bool:
        """Whether the history may hold a turn that the requested model did not write."""
        changed = [state.get(PROVIDER_CHANGED) for state in self.states]
        return any(changed[:-1]) or (any(changed) and self._holds_foreign_turn())

    def is_own(self, target: Target) -> IsOwn:
        issuer, default = _issuer(target), _issuer(self.requested)
        return lambda signed: (self._get(SIGNATURE_ISSUER, _hash(signed)) or default) == issuer

    def saved_reasoning(self, target: Target) -> SavedReasoning:
        issuer = _issuer(target)
        return lambda call_id: self._get(SAVED_REASONING, f"{issuer} {call_id}")

    def note(self, target: Target, reader: ResponseReader, translated_call: str | None) -> None:
        """`translated_call` is the client's id of the first call, in a translated response."""
        if target is self.requested:
            return
        issuer = _issuer(target)
        # A translation shows the client reasoning, and none of the signatures.
        same_api = target.dialect is self.requested.dialect
        signed = reader.signatures if same_api else []
        signatures = signed if any(signed) else [reader.reasoning.strip()]
        call_ids = [call.id for call in reader.calls] if same_api else [translated_call]
        self.note_foreign_turn()
        for state, signature in product(self.states, filter(None, signatures)):
            state.put(SIGNATURE_ISSUER, issuer, _hash(signature))
        for call_id in filter(None, call_ids):
            self.states[-1].put(FALLBACK_CALL, True, _hash(call_id))
        if translated_call and (blocks := reader.reasoning_blocks):
            self.states[0].put(SAVED_REASONING, blocks, f"{issuer} {translated_call}")

    def note_foreign_turn(self) -> None:
        for state in self.states:
            state.put(PROVIDER_CHANGED, True)

    def _holds_foreign_turn(self) -> bool:
        signatures = map(_hash, filter(None, self.request.signatures()))
        call_ids = (_hash(str(use.call_id)) for use in self.request.uses if use.call_id)
        return (
            self.request.has_foreign_turn
            or any(self._get(SIGNATURE_ISSUER, signature) for signature in signatures)
            or any(self._get(FALLBACK_CALL, call_id) for call_id in call_ids)
        )

    def _get[T](self, note: Note[T], name: str) -> T | None:
        return next(filter(None, (state.get(note, name) for state in self.states)), None)


def _issuer(target: Target) -> str:
    maker = (target.model or "").rpartition("/")[0]  # a router has many behind one address
    key = target.credential.name if target.dialect.signs_per_account else ""
    return f"{target.provider}:{maker}:{target.dialect.name}:{key}"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
