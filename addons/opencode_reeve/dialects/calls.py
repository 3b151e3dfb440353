"""A tool call as it arrives in a reply, and how it is rewritten there.

A dialect points out each place where an event spells the call's name or arguments. A rewrite
changes those places and nothing else, so ids, signatures, sequence numbers and the count of
events all stay as the provider sent them.
"""

from enum import Enum, auto
from typing import Any, NamedTuple

from .framing import Frame
from .jsonio import Json, as_object, dumps
from .neutral import Call


class Part(Enum):
    NAME = auto()
    FRAGMENT = auto()  # a piece of the arguments' JSON text
    ARGUMENTS = auto()  # all the arguments, as text or as an object


class Place(NamedTuple):
    frame: Frame
    payload: Json
    holder: Json
    key: str
    part: Part


class ArrivingCall:
    def __init__(self, name: str, call_id: str | None, held: bool) -> None:
        self.id = call_id
        self.name = name
        self.held = held  # its events wait until it is settled
        self.closed = False  # no more of its arguments will come
        self.fragments: list[str] = []
        self.arguments: Any = None
        self._places: list[Place] = []
        self.replacement: Call | None = None
        self._fragment_written = False

    def whole(self) -> Call | None:
        """The call that the model made. None while its arguments are cut off or malformed."""
        arguments = as_object("".join(self.fragments) or self.arguments)
        return None if arguments is None else Call(self.name, arguments)

    def looks_complete(self) -> bool:
        """For an API that does not say when one call's arguments end and the next one's begin."""
        ends_well = not self.fragments or self.fragments[-1].rstrip()[-1:] in ("}", "")
        return ends_well and self.whole() is not None

    def add(self, place: Place) -> None:
        if place.part is Part.FRAGMENT:
            self.fragments.append(place.holder[place.key])
        elif place.part is Part.ARGUMENTS:
            self.arguments = place.holder[place.key]
        if self.held:
            self._places.append(place)
        else:
            self._rewrite(place)  # a later event that repeats a settled call

    def settle(self, replacement: Call | None) -> None:
        self.held = False
        self.replacement = replacement
        for place in self._places:
            self._rewrite(place)
        self._places.clear()

    def _rewrite(self, place: Place) -> None:
        if self.replacement is None:
            return
        value: str | Json = self.replacement.arguments
        if place.part is Part.NAME:
            value = self.replacement.name
        elif place.part is Part.FRAGMENT and self._fragment_written:
            value = ""
        elif isinstance(place.holder[place.key], str):
            value = dumps(value).decode()
            self._fragment_written |= place.part is Part.FRAGMENT
        place.holder[place.key] = value
        place.frame.edited = place.payload
