"""Finds and parses every file that opencode may take its config from. All of it reads the disk."""

import os
import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from ..config import jsonc, paths
from ..config.files import Stamp, stamp
from ..config.jsonc import ConfigError
from ..dialects.jsonio import Json

_NAMES = ("opencode.json", "opencode.jsonc")
_AGENT_FOLDERS = ("agent", "agents", "mode", "modes")
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_VALUE_WITH_COLON = re.compile(r"^(description:)[ \t]+([^\s\"'>|].*)$", re.MULTILINE)


def user_files(env: Mapping[str, str] = os.environ) -> list[Path]:
    """The config files that hold for every project, the weakest first."""
    files = [paths.opencode_config_dir(env) / name for name in ("config.json", *_NAMES)]
    if named := env.get("OPENCODE_CONFIG"):
        files.append(Path(named))
    return files + [folder / name for folder in _user_folders(env)[1:] for name in _NAMES]


def user_documents(env: Mapping[str, str] = os.environ) -> list[Json]:
    return [_read(path) for path in user_files(env)] + _from_environment(env)


def project_documents(directory: Path | None, env: Mapping[str, str] = os.environ) -> list[Json]:
    """All that may hold in `directory`. v1 stops at the repository's root and v2 does not."""
    above = [*reversed(directory.parents), directory] if directory else []
    own_folders = [folder / ".opencode" for folder in above]
    files = [
        *user_files(env),
        *(folder / name for folder in above + own_folders for name in _NAMES),
    ]
    for folder in _user_folders(env) + own_folders:
        files += (path for name in _AGENT_FOLDERS for path in _agent_files(folder / name))
    return [_read(path) for path in dict.fromkeys(files)] + _from_environment(env)


def _user_folders(env: Mapping[str, str]) -> list[Path]:
    if sys.platform == "win32":
        managed = Path(os.environ.get("PROGRAMDATA", r"C:\ProgramData"))
    else:
        managed = Path("/Library/Application Support" if sys.platform == "darwin" else "/etc")
    named = [Path(folder)] if (folder := env.get("OPENCODE_CONFIG_DIR")) else []
    return [paths.opencode_config_dir(env), Path.home() / ".opencode", *named, managed / "opencode"]


def _agent_files(folder: Path) -> list[Path]:
    walked = folder.walk(follow_symlinks=True)
    return sorted(
        root / name for root, _, names in walked for name in names if name.endswith(".md")
    )


def _from_environment(env: Mapping[str, str]) -> list[Json]:
    """What the user's shell profile sets reaches Reeve and opencode alike."""
    documents = []
    if content := env.get("OPENCODE_CONFIG_CONTENT"):
        documents.append(_parse(content, Path("OPENCODE_CONFIG_CONTENT")))
    if content := env.get("OPENCODE_PERMISSION"):
        documents.append({"permission": _parse(content, Path("OPENCODE_PERMISSION"))})
    return documents


def _read(path: Path) -> Json:
    version = stamp(path)
    return _read_version(path, version) if version else {}


@lru_cache(maxsize=1024)
def _read_version(path: Path, version: Stamp) -> Json:
    text = jsonc.read_text(path)
    return _agent_document(text, path) if path.suffix == ".md" else _parse(text, path)


@lru_cache(maxsize=8)
def _parse(text: str, path: Path) -> Json:
    value = jsonc.parse(text, path).value
    if not isinstance(value, dict):
        raise ConfigError(f"{path}:1: must be an object, in {{ }}")
    return value


def agent_in(text: str, path: Path) -> Json:
    """The settings in an agent's Markdown file, with the rest of the file as its `prompt`."""
    found = _FRONT_MATTER.match(text)
    head, prompt = found.groups() if found else ("", text)
    try:
        # opencode takes a description with a colon in it, which YAML does not.
        settings = YAML(typ="safe").load(_VALUE_WITH_COLON.sub(_quoted, head)) or {}
    except (YAMLError, RecursionError) as error:
        raise ConfigError(f"{path}: the front matter is not valid YAML") from error
    if not isinstance(settings, dict) or (not found and text.lstrip().startswith("---")):
        raise ConfigError(f"{path}: the front matter is not a list of keys between two --- lines")
    return settings | {"prompt": prompt.strip()}


def _quoted(found: re.Match[str]) -> str:
    return f"{found[1]} '{found[2].replace("'", "''")}'"


def _agent_document(text: str, path: Path) -> Json:
    agent = agent_in(text, path)
    folder = next(parent for parent in path.parents if parent.name in _AGENT_FOLDERS)
    name = path.relative_to(folder).with_suffix("").as_posix()
    # v1 lets the front matter rename an agent and v2 does not, so it stands under both names.
    return {"agent": {name: agent, str(agent.get("name", name)): agent}}
