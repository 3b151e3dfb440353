"""Detects that a file changed, and writes files that only their owner can read."""

import errno
import os
import stat
import tempfile
from pathlib import Path

type Stamp = tuple[int, int, int] | None


def stamp(path: Path) -> Stamp:
    """Changes whenever the file does. None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def make_private_dir(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)


def for_owner(path: str, flags: int) -> int:
    """An `opener` for `open` that creates a file with mode 600."""
    return os.open(path, flags, 0o600)


def rewrite(path: Path, text: str) -> None:
    """Replace a file of the user's, which may be a link into their dotfiles."""
    real = path.resolve()
    mode = real.stat().st_mode if real.exists() else None
    # A rename would succeed even on a read-only file.
    if mode is not None and not mode & stat.S_IWUSR:
        raise PermissionError(errno.EACCES, "The file is read-only", str(real))
    write_private(real, text.encode(), mode)


def write_private(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replace a file in one step, so that no reader sees half of it."""
    make_private_dir(path.parent)
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
        if mode is not None:
            Path(temporary).chmod(mode)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
