"""Call ids that a target accepts, and that stay the same from turn to turn."""

import hashlib
import re
import secrets

NINE_CHARACTERS = re.compile(r"[a-zA-Z0-9]{9}")
_PORTABLE = re.compile(r"[\w-]{9,40}", re.ASCII)


def for_client(call_id: str | None) -> str:
    """The id of a translated call. A short one, such as `call_0`, may repeat, so it is replaced."""
    return call_id if call_id and _PORTABLE.fullmatch(call_id) else secrets.token_hex(5)[:9]


class CallIds:
    """Maps the ids of a history, in order. Only an invalid or repeated id changes."""

    def __init__(self, valid: re.Pattern[str], *, unique: bool = False) -> None:
        self._valid = valid
        self._unique = unique
        self._uses: dict[str, int] = {}
        self._unanswered: dict[str, list[str]] = {}

    def call(self, call_id: str) -> str:
        earlier = self._uses.get(call_id, 0)
        self._uses[call_id] = earlier + 1
        accepted = call_id
        if (earlier and self._unique) or not self._valid.fullmatch(call_id):
            seed = f"{earlier} {call_id}".encode(errors="replace")
            accepted = hashlib.sha256(seed).hexdigest()[:9]
        self._unanswered.setdefault(call_id, []).append(accepted)
        return accepted

    def result(self, call_id: str) -> str:
        waiting = self._unanswered.get(call_id)
        return waiting.pop(0) if waiting else call_id
