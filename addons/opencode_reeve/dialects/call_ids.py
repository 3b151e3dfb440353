"""Call ids that a target accepts, and that stay the same from turn to turn."""

import hashlib
import re
import secrets

NINE_CHARACTERS = re.compile(r"[a-zA-Z0-9]{9}")
_GOOD_ANYWHERE_ELSE = re.compile(r"[\w-]{9,40}", re.ASCII)


def for_client(call_id: str | None) -> str:
    """The id of a translated call. A short one, such as `call_0`, would come again."""
    return (
        call_id if call_id and _GOOD_ANYWHERE_ELSE.fullmatch(call_id) else secrets.token_hex(5)[:9]
    )


class CallIds:
    """Walks a history in order. An id changes only if it is not valid, or was used before."""

    def __init__(self, valid: re.Pattern[str], *, unique: bool = False) -> None:
        self._valid = valid
        self._unique = unique
        self._uses: dict[str, int] = {}
        self._unanswered: dict[str, list[str]] = {}

    def call(self, call_id: str) -> str:
        earlier = self._uses.get(call_id, 0)
        self._uses[call_id] = earlier + 1
        fitted = call_id
        if (earlier and self._unique) or not self._valid.fullmatch(call_id):
            seed = f"{earlier} {call_id}".encode(errors="replace")
            fitted = hashlib.sha256(seed).hexdigest()[:9]
        self._unanswered.setdefault(call_id, []).append(fitted)
        return fitted

    def result(self, call_id: str) -> str:
        waiting = self._unanswered.get(call_id)
        return waiting.pop(0) if waiting else call_id
