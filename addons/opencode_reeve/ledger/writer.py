"""Appends rows to gate.jsonl, off the event loop.

A failed write never stops traffic: the user's task matters more than its record. The rows wait
in memory until they can be written.
"""

import logging
import os
import threading
import time
from collections import deque
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import BinaryIO

import msgspec

from ..config.files import for_owner, make_private_dir
from ..jsonio import dumps
from .row import Row

logger = logging.getLogger(__name__)

MAX_WAITING_ROWS = 50_000  # about 25 MB
_WRITE_SECONDS = 0.05
_RETRY_SECONDS = 1


class Ledger:
    """Writes rows on a thread of its own."""

    def __init__(self, home: Path) -> None:
        self.path = home / "gate.jsonl"
        self._queue: SimpleQueue[Row | None] = SimpleQueue()
        self._waiting: deque[bytes] = deque(maxlen=MAX_WAITING_ROWS)
        self._recorded = self._done = self._lost = 0  # a row is done once written or lost
        self._failure: str | None = None
        self._thread = threading.Thread(target=self._run, name="reeve ledger", daemon=True)
        self._thread.start()

    @property
    def unwritten(self) -> int:
        return self._recorded - self._done

    @property
    def problem(self) -> str | None:
        cause = self._failure
        return cause and f"Reeve cannot write {self.path}: {cause}. Rows are kept in memory."

    def record(self, row: Row) -> None:
        self._recorded += 1
        self._queue.put(row)

    def close(self) -> None:
        """Write the remaining rows. Blocks."""
        self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        while row := self._next_row():
            if len(self._waiting) == MAX_WAITING_ROWS:
                self._lost += 1
                self._done += 1
            self._waiting.append(dumps(msgspec.to_builtins(row)) + b"\n")
            if self._queue.empty():
                self._flush()
        self._flush()
        if missing := self.unwritten + self._lost:
            logger.warning("Reeve is stopping with %d rows not written to %s", missing, self.path)

    def _next_row(self) -> Row | None:
        while True:
            try:
                return self._queue.get(timeout=_RETRY_SECONDS if self._failure else None)
            except Empty:
                self._flush()

    def _flush(self) -> None:
        if not self._waiting:
            return
        try:
            self._append()
        except OSError as error:
            is_new, self._failure = not self._failure, error.strerror or str(error)
            if is_new:
                logger.error("%s Requests are not affected.", self.problem)
            return
        if self._failure:
            logger.warning("Reeve can write %s again; %d rows were lost", self.path, self._lost)
        self._failure, self._lost = None, 0

    def _append(self) -> None:
        # Reopened each time, so that the user may move the file. One write for each row keeps
        # two gates' rows from interleaving.
        if not self.path.parent.is_dir():
            make_private_dir(self.path.parent)
        with open(self.path, "a+b", buffering=0, opener=for_owner) as file:
            if _ends_torn(file):
                file.write(b"\n")  # so that a partial row does not spoil the next one
            while self._waiting:
                row = self._waiting[0]
                # A row that lacks only its line end is whole, and the next write adds that.
                written = file.write(row)
                if written >= len(row) - 1:
                    self._waiting.popleft()
                    self._done += 1
                if written < len(row):
                    raise OSError("the disk is full")


def _ends_torn(file: BinaryIO) -> bool:
    """Whether the last row is partial. If another gate is still writing it, the file grows."""
    while size := file.seek(0, os.SEEK_END):
        file.seek(size - 1)
        if file.read(1) == b"\n":
            break
        time.sleep(_WRITE_SECONDS)
        if file.seek(0, os.SEEK_END) == size:
            return True
    return False
