"""Keeps the addon loaded while its script is missing, as it briefly is during a reinstall.

mitmproxy would unload the script permanently, and continue as a proxy that decrypts every host.
"""

import atexit
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from mitmproxy import ctx

_PACKAGE = __name__.partition(".")[0].encode()


class Script:
    """Remembers the text of the `-s` scripts that load Reeve."""

    def __init__(self) -> None:
        self._texts: dict[Path, bytes] = {}
        for path in (Path(path).expanduser() for path in ctx.options.scripts):
            with suppress(OSError):
                if _PACKAGE in (text := path.read_bytes()):
                    self._texts[path] = text

    def replace_if_gone(self) -> bool:
        """Makes mitmproxy load a copy of a missing script, and returns True. Raises OSError."""
        gone = [path for path in self._texts if not path.exists()]
        for path in gone:
            handle, copy = tempfile.mkstemp(prefix="reeve-", suffix=".py")
            atexit.register(Path(copy).unlink, missing_ok=True)
            self._texts[Path(copy)] = text = self._texts.pop(path)
            with os.fdopen(handle, "wb") as file:
                file.write(text)
            ctx.options.update(scripts=[*ctx.options.scripts, copy])
        return bool(gone)
