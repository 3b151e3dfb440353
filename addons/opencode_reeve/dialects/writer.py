"""Writes a response in one API's form, piece by piece."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from ..jsonio import Json, dumps
from .neutral import Stop, Usage
from .request import Request

type BlockKind = Literal["text", "reasoning", "call"]


@dataclass
class Block:
    kind: BlockKind
    index: int
    call_id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)  # its text, or a call's arguments

    @property
    def text(self) -> str:
        return "".join(self.pieces)


class ResponseWriter(ABC):
    """One block is open at a time. An unstreamed response has no bytes until it is finished."""

    KEEP_ALIVE: ClassVar[bytes] = b": keep-alive\n\n"

    def __init__(self, request: Request, model: str) -> None:
        self.blocks: list[Block] = []
        self.is_event_stream = request.wants_events
        self._request = request
        self._model = model
        self._out: list[bytes] = []
        self._prepare()

    @property
    def content_type(self) -> str:
        return "text/event-stream" if self.is_event_stream else "application/json"

    def write(self, kind: BlockKind, piece: str) -> None:
        """More text or reasoning, or more arguments of the open call."""
        if not piece:
            return
        if not self.blocks or self.blocks[-1].kind != kind:
            self._open(Block(kind, len(self.blocks)))
        self.blocks[-1].pieces.append(piece)
        if self.is_event_stream:
            self._grew(self.blocks[-1], piece)

    def open_call(self, call_id: str, name: str) -> None:
        self._open(Block("call", len(self.blocks), call_id, name))

    def finish(self, stop: Stop, usage: Usage | None) -> None:
        if self.is_event_stream:
            self._close_last()
            self._ended(stop, usage)
        else:
            self._out.append(dumps(self._whole(stop, usage)))

    def take(self) -> bytes:
        ready = b"".join(self._out)
        self._out.clear()
        return ready

    def joined(self, kind: BlockKind) -> str:
        return "".join(block.text for block in self.blocks if block.kind == kind)

    def _open(self, block: Block) -> None:
        if self.is_event_stream:
            self._close_last()
            self._opened(block)
        self.blocks.append(block)

    def _close_last(self) -> None:
        if self.blocks:
            self._closed(self.blocks[-1])
        else:
            self._began()

    def _whole(self, stop: Stop, usage: Usage | None) -> Json | list[Json]:
        return self._document(stop, usage)

    # What a dialect implements. All but `_document` add to `_out`.

    def _prepare(self) -> None: ...  # noqa: B027

    def _began(self) -> None: ...  # noqa: B027

    def _opened(self, block: Block) -> None: ...  # noqa: B027

    def _closed(self, block: Block) -> None: ...  # noqa: B027

    @abstractmethod
    def _grew(self, block: Block, piece: str) -> None: ...

    @abstractmethod
    def _ended(self, stop: Stop, usage: Usage | None) -> None: ...

    @abstractmethod
    def _document(self, stop: Stop, usage: Usage | None) -> Json: ...
