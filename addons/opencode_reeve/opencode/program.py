"""The installed opencode: where it is, which version, and how it is called."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..config import paths
from ..config.files import stamp, write_private
from ..config.problem import ReeveError

# v2's commands that talk to a server of their own when told to, and those that take no such flag.
_TAKE_STANDALONE = ("run", "mini", "models", "api", "stats")
_OTHER_COMMANDS = (
    "upgrade update uninstall acp debug auth mcp plugin session service reload pair serve"
)


class OpencodeError(ReeveError):
    pass


@dataclass(frozen=True)
class Program:
    path: str
    version: str

    @classmethod
    def find(cls) -> "Program":
        """Raises OpencodeError."""
        path = locate()
        return cls(path, _version_of(path))

    @property
    def is_v2(self) -> bool:
        return not self.version.startswith(("0.", "1."))

    def command(self, arguments: list[str]) -> list[str]:
        """v2's background service has its own environment, and would bypass the proxy."""
        first = next(
            (it for it in arguments if it in (*_TAKE_STANDALONE, *_OTHER_COMMANDS.split())), None
        )
        chosen = any(it == "--standalone" or it.startswith("--server") for it in arguments)
        if not self.is_v2 or chosen or (first and first not in _TAKE_STANDALONE):
            return [self.path, *arguments]
        at = arguments.index(first) + 1 if first else 0
        return [self.path, *arguments[:at], "--standalone", *arguments[at:]]

    def models(self) -> list[str]:
        return re.findall(r"^\S+/\S+$", _output(self.command(["models"])), re.MULTILINE)

    def has_service(self) -> bool:
        return self.is_v2 and "://" in _output([self.path, "service", "status"])

    def help(self) -> str:
        return _output([self.path, "--help"])


def locate() -> str:
    name = os.environ.get("REEVE_OPENCODE") or "opencode"
    if path := shutil.which(name):
        return path
    raise OpencodeError(
        f"{name} is not on PATH. Install opencode, or set REEVE_OPENCODE to its path."
    )


def _version_of(path: str) -> str:
    """Asking takes half a second, so the answer is kept for as long as the file is the same."""
    note, identity = paths.cache_dir() / "opencode-version.json", f"{path} {stamp(Path(path))}"
    with suppress(OSError, ValueError, KeyError):
        return str(json.loads(note.read_bytes())[identity])
    found = re.search(r"\d+\.\d+\.\d+", _output([path, "--version"]))
    if found is None:
        raise OpencodeError(f"{path} --version names no version")
    # A version manager's shim stays the same when what it runs changes.
    with suppress(OSError):
        if "shims" not in Path(path).parts:
            write_private(note, json.dumps({identity: found[0]}).encode())
    return found[0]


def _output(command: list[str]) -> str:
    try:
        done = subprocess.run(command, input=b"", capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise OpencodeError(f"opencode does not run: {error}") from error
    return (done.stdout or done.stderr).decode(errors="replace")
