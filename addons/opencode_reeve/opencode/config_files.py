"""Reads opencode's JSON config files from disk, for when there is no running opencode to ask.

A file that Reeve cannot parse is skipped: opencode decides whether it is valid.
"""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from ..config import jsonc, paths
from ..config.files import Stamp, stamp
from ..config.jsonc import ConfigError
from ..jsonio import Json, objects

_NAMES = ("opencode.json", "opencode.jsonc")
_CONTENT = "OPENCODE_CONFIG_CONTENT"


def user_files(env: Mapping[str, str] = os.environ) -> list[Path]:
    """The config files that apply to every project, lowest precedence first."""
    files = [paths.opencode_config_dir(env) / name for name in ("config.json", *_NAMES)]
    if named := env.get("OPENCODE_CONFIG"):
        files.append(Path(named))
    return files + [folder / name for folder in _other_folders(env) for name in _NAMES]


def user_documents(env: Mapping[str, str] = os.environ) -> list[Json]:
    return _documents(user_files(env), env)


def project_documents(directory: Path | None) -> list[Json]:
    """The configs that may apply in `directory`. Unlike v1, v2 looks above the repository."""
    above = [*reversed(directory.parents), directory] if directory else []
    folders = above + [folder / ".opencode" for folder in above]
    files = [*user_files(), *(folder / name for folder in folders for name in _NAMES)]
    return _documents(list(dict.fromkeys(files)), os.environ)


def unreadable(files: list[Path]) -> list[str]:
    """The error of each file that is skipped."""
    return [str(result) for result in map(_read, files) if isinstance(result, ConfigError)]


def _other_folders(env: Mapping[str, str]) -> list[Path]:
    if sys.platform == "win32":
        managed = Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData"))
    else:
        managed = Path("/Library/Application Support" if sys.platform == "darwin" else "/etc")
    named = [Path(folder)] if (folder := env.get("OPENCODE_CONFIG_DIR")) else []
    return [Path.home() / ".opencode", *named, managed / "opencode"]


def _documents(files: list[Path], env: Mapping[str, str]) -> list[Json]:
    found = list(map(_read, files))
    with suppress(ConfigError):
        found.append(jsonc.parse(env.get(_CONTENT, ""), Path(_CONTENT)).value)
    return objects(found)


def _read(path: Path) -> object:
    version = stamp(path)
    return _read_cached(path, version) if version else None


@lru_cache(maxsize=256)
def _read_cached(path: Path, version: Stamp) -> object:
    try:
        return jsonc.parse(jsonc.read_text(path), path).value
    except ConfigError as error:
        return error
