"""The installed opencode: where it is, which version, and how it is called."""

import json
import os
import re
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from ..config import paths
from ..config.files import stamp, write_private
from ..config.problem import ReeveError

# v2's commands that take --standalone, and all of its commands.
_TAKE_STANDALONE = ("run", "mini", "models", "api", "stats")
_COMMANDS = (
    *_TAKE_STANDALONE,
    *("upgrade", "update", "uninstall", "acp", "debug", "auth", "mcp", "plugin", "session"),
    *("service", "reload", "pair", "serve"),
)
_VERSION = re.compile(r"\d+\.\d+\.\d+")
_NPM_PACKAGE = re.compile(r"opencode-(ai|(linux|darwin|windows)-.+)|@opencode/cli(-.+)?")
# The line of a .cmd shim that starts a binary. npm writes %dp0% for its folder, and pnpm %~dp0.
_SHIMMED_EXE = re.compile(r'^@?"%(?:dp0%|~dp0)\\([^"]+\.exe)" +%\*', re.MULTILINE)
# Each has a `which` command, and keeps its shims in a folder of its name, as in ~/.asdf/shims.
_VERSION_MANAGERS = ("asdf", "mise", "nodenv", "volta")


class OpencodeError(ReeveError):
    """opencode is not installed, or does not run."""


@dataclass(frozen=True)
class Program:
    """The opencode executable."""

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
        """Adds --standalone, as v2's background service would not get Reeve's variables."""
        first = next((word for word in arguments if word in _COMMANDS), None)
        chosen = any(word == "--standalone" or word.startswith("--server") for word in arguments)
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
        return _past_cmd_shim(path)
    raise OpencodeError(f"{name} is not on PATH. Install it, or set REEVE_OPENCODE to its path.")


def _past_cmd_shim(path: str) -> str:
    """cmd.exe would parse the arguments again, and takes only 8,191 characters of them."""
    shim = Path(path)
    if shim.suffix.lower() == ".cmd":
        with suppress(OSError):
            found = _SHIMMED_EXE.search(shim.read_text(encoding="utf-8", errors="replace"))
            if found and (exe := shim.parent.joinpath(*PureWindowsPath(found[1]).parts)).is_file():
                return os.path.normpath(exe)
    return path


def _version_of(path: str) -> str:
    """Running `opencode --version` takes half a second, so that is the last resort."""
    binary = _binary_behind(Path(path))
    if binary is None:
        return _printed_version(path)
    if version := _package_version(binary):
        return version
    cache, identity = paths.cache_dir() / "opencode-version.json", f"{binary} {stamp(binary)}"
    with suppress(OSError, ValueError, KeyError, TypeError):
        return str(json.loads(cache.read_bytes())[identity])
    version = _printed_version(path)
    with suppress(OSError):
        write_private(cache, json.dumps({identity: version}).encode())
    return version


def _binary_behind(path: Path) -> Path | None:
    """A version manager's shim stays the same when what it runs changes. None if it is unknown."""
    real = path.resolve()
    if path.parent.name != "shims" and real.stem != "volta-shim":
        return real
    name = next((name for name in _VERSION_MANAGERS if name in path.parent.parent.name.lower()), "")
    if manager := name and shutil.which(name):
        with suppress(OpencodeError, OSError):
            return Path(_output([manager, "which", path.stem]).strip()).resolve(strict=True)
    return None


def _package_version(binary: Path) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        package = json.loads((binary.parent.parent / "package.json").read_bytes())
        found = _VERSION.match(package["version"])
        if found and _NPM_PACKAGE.fullmatch(package["name"]):
            return found[0]
    return None


def _printed_version(path: str) -> str:
    if found := _VERSION.search(_output([path, "--version"])):
        return found[0]
    raise OpencodeError(f"`{path} --version` printed no version. Check REEVE_OPENCODE and PATH.")


def _output(command: list[str]) -> str:
    try:
        done = subprocess.run(command, input=b"", capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError) as error:
        raise OpencodeError(f"opencode does not run: {error}") from error
    return (done.stdout or done.stderr).decode(errors="replace")
