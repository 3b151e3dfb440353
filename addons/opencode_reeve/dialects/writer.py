"""Writes a response in one API's form, piece by piece."""

import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Literal
from uuid import uuid4

from ..jsonio import Json, dumps
from .neutral import Stop, Usage
from .request import Request

type BlockKind = Literal["text", "reasoning", "call"]


@dataclass
class Block:
    """One run of text or of reasoning, or one tool call."""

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

    ID_PREFIX: ClassVar[str] = ""
    KEEP_ALIVE: ClassVar[bytes] = b": keep-alive\n\n"

    def __init__(self, request: Request, model: str) -> None:
        self.blocks: list[Block] = []
        self.is_event_stream = request.wants_events
        self._request = request
        self._model = model
        self._out: list[bytes] = []
        self._id = self.ID_PREFIX + uuid4().hex
        self._created = int(time.time())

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
            self._on_delta(self.blocks[-1], piece)

    def open_call(self, call_id: str, name: str) -> None:
        self._open(Block("call", len(self.blocks), call_id, name))

    def finish(self, stop: Stop, usage: Usage | None) -> None:
        if self.is_event_stream:
            self._close_last()
            self._on_end(stop, usage)
        else:
            self._out.append(dumps(self._document(stop, usage)))

    def take(self) -> bytes:
        ready = b"".join(self._out)
        self._out.clear()
        return ready

    def joined(self, kind: BlockKind) -> str:
        return "".join(block.text for block in self.blocks if block.kind == kind)

    def _open(self, block: Block) -> None:
        if self.is_event_stream:
            self._close_last()
            self._on_open(block)
        self.blocks.append(block)

    def _close_last(self) -> None:
        if self.blocks:
            self._on_close(self.blocks[-1])
        else:
            self._on_start()

    # What a dialect implements. All but `_document` add to `_out`.

    def _on_start(self) -> None: ...  # noqa: B027

    def _on_open(self, block: Block) -> None: ...  # noqa: B027

    def _on_close(self, block: Block) -> None: ...  # noqa: B027

    @abstractmethod
    def _on_delta(self, block: Block, piece: str) -> None: ...

    @abstractmethod
    def _on_end(self, stop: Stop, usage: Usage | None) -> None: ...

    @abstractmethod
    def _document(self, stop: Stop, usage: Usage | None) -> Json | list[Json]: ...
