"""Every kind of note that Reeve stores about a session. The prefixes are part of state.db."""

from dataclasses import dataclass

from msgspec import Struct

from ..jsonio import Json
from .backend import KEEP_DAYS


@dataclass(frozen=True)
class Note[T]:
    """One kind. A note is deleted once its session has been unused for `days`."""

    prefix: str
    value_type: type[T]
    days: float = KEEP_DAYS

    def key(self, name: str) -> str:
        return f"{self.prefix} {name}" if self.prefix and name else self.prefix or name


class ResultReplacement(Struct):
    """What the model is shown in place of one tool result."""

    call_id: str | None
    fingerprint: int  # the result's checksum
    text: str
    spared: int  # the bytes that the model would have read without Raven


# Fallback. A provider needs its reasoning back within a turn; later that only helps its cache.
PROVIDER_CHANGED = Note("moved", bool)
SIGNATURE_ISSUER = Note("issuer", str)  # by the signature's hash
FALLBACK_CALL = Note("call", bool)  # by the hash of the call's id
SAVED_REASONING = Note[Json]("thoughts", dict, days=30)  # by issuer and call id

# Raven. All but the last two are by the call's hash.
DIGESTED = Note("digested", bool)
REPEATED = Note("repeated", bool)
DUPLICATED = Note("twin", bool)  # the history has held both the call and its repeat
REPLACEMENTS = Note("stands", list[ResultReplacement])
TOOLS_WITH_REPLACEMENTS = Note("tools with stands", list[str])
SENT_RAW = Note("raw", bool, days=1)  # by call id and checksum

# The crew.
REPORT_ADDITIONS = Note("report", list[str])  # by call id and checksum: a notice and a receipt
HAS_BACKGROUND_REPORTS = Note("has background reports", bool)
STATUS_ANSWER = Note("", str)  # by the placeholder of the status tool's call
LOOPING_TOOL = Note("repeating", str, days=1)
