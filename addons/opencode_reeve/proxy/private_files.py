"""An addon that makes the files that mitmproxy saves flows to readable only by their owner."""

import logging
import os
import stat
from datetime import datetime
from pathlib import Path

from mitmproxy import ctx, http

from .inspection import is_watched

logger = logging.getLogger(__name__)

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


class PrivateFiles:
    def __init__(self) -> None:
        self._stream_file = ""

    def configure(self, updated: set[str]) -> None:
        if is_watched():
            # mitmproxy opens the files itself, some of them at a key press, and gives no mode.
            os.umask(os.umask(_OTHERS) | _OTHERS)
        if "hardump" in updated and ctx.options.hardump not in ("", "-"):
            _make_private(ctx.options.hardump)
        self._follow_stream_file()

    def response(self, flow: http.HTTPFlow) -> None:
        self._follow_stream_file()

    error = websocket_end = response

    def _follow_stream_file(self) -> None:
        """The umask misses the first file, opened before scripts load, and any that existed."""
        pattern = (ctx.options.save_stream_file or "").removeprefix("+")
        name = pattern and datetime.now().strftime(pattern)  # noqa: DTZ005
        if name and name != self._stream_file:
            _make_private(name)
        self._stream_file = name


def _make_private(name: str) -> None:
    try:
        file = Path(name).expanduser()
        if file.is_file():  # not a device or a pipe
            file.chmod(stat.S_IMODE(file.stat().st_mode) & ~_OTHERS)
    except (OSError, RuntimeError) as error:
        logger.warning("Reeve: other users may be able to read %s: %s", name, error)
