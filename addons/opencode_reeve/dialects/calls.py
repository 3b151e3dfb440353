"""A tool call as it arrives in a response, and how it is rewritten there.

A dialect's reader notes each field that holds the call's name or arguments. A rewrite
changes those fields and nothing else, so ids, signatures, sequence numbers and the count of
events all stay as the provider sent them.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from ..jsonio import Json, as_object, dumps
from .framing import Frame
from .neutral import Call


class CallField(Enum):
    """Which part of a call a field holds."""

    NAME = auto()
    FRAGMENT = auto()  # a piece of the arguments' JSON text
    ARGUMENTS = auto()  # all the arguments, as text or as an object


class FieldRef(NamedTuple):
    """The field `holder[key]`, somewhere in `payload`, which is the parsed data of `frame`."""

    frame: Frame
    payload: Json
    holder: Json
    key: str
    part: CallField


@dataclass(eq=False)
class StreamingCall:
    """A tool call that is still arriving, and may be replaced before the client gets it."""

    name: str
    id: str | None
    held: bool  # its events are held back until `settle`
    closed: bool = False  # no more of its arguments will come
    fragments: list[str] = field(default_factory=list)
    arguments: Any = None
    replacement: Call | None = None
    _refs: list[FieldRef] = field(default_factory=list)
    _fragment_written: bool = False

    def whole(self) -> Call | None:
        """The call that the model made. None while its arguments are cut off or malformed."""
        arguments = as_object("".join(self.fragments) or self.arguments)
        return None if arguments is None else Call(self.name, arguments)

    def looks_complete(self) -> bool:
        """For an API that does not say when one call's arguments end and the next one's begin."""
        ends_well = not self.fragments or self.fragments[-1].rstrip()[-1:] in ("}", "")
        return ends_well and self.whole() is not None

    def add(self, ref: FieldRef) -> None:
        if ref.part is CallField.FRAGMENT:
            self.fragments.append(ref.holder[ref.key])
        elif ref.part is CallField.ARGUMENTS:
            self.arguments = ref.holder[ref.key]
        if self.held:
            self._refs.append(ref)
        else:
            self._rewrite(ref)  # a later event that repeats a settled call

    def settle(self, replacement: Call | None) -> None:
        self.held = False
        self.replacement = replacement
        for ref in self._refs:
            self._rewrite(ref)
        self._refs.clear()

    def _rewrite(self, ref: FieldRef) -> None:
        if self.replacement is None:
            return
        value: str | Json = self.replacement.arguments
        if ref.part is CallField.NAME:
            value = self.replacement.name
        elif ref.part is CallField.FRAGMENT and self._fragment_written:
            value = ""
        elif isinstance(ref.holder[ref.key], str):
            value = dumps(value).decode()
            self._fragment_written |= ref.part is CallField.FRAGMENT
        ref.holder[ref.key] = value
        ref.frame.edited = ref.payload
