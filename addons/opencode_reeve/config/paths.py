"""Where Reeve's files and opencode's are."""

import os
from collections.abc import Mapping
from pathlib import Path

from platformdirs import user_cache_path


def _xdg(variable: str, default: str, env: Mapping[str, str] = os.environ) -> Path:
    # opencode uses the XDG folders on every system, so platformdirs would look in the wrong place.
    return Path(env.get(variable) or Path.home() / default)


def opencode_config_dir(env: Mapping[str, str] = os.environ) -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config", env) / "opencode"


def opencode_data_dir(env: Mapping[str, str] = os.environ) -> Path:
    return _xdg("XDG_DATA_HOME", ".local/share", env) / "opencode"


def opencode_database(env: Mapping[str, str] = os.environ) -> Path:
    return opencode_data_dir(env) / "opencode.db"


def opencode_state_dir() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state") / "opencode"


def task_server_file() -> Path:
    windows = os.environ.get("LOCALAPPDATA") if os.name == "nt" else None
    return Path(windows or _xdg("XDG_CONFIG_HOME", ".config")) / "opencode-mcp" / "config.json"


def fallback_file(option: str = "") -> Path:
    return _chosen(option) if option else opencode_config_dir() / "reeve" / "fallback.jsonc"


def raven_file() -> Path:
    return opencode_config_dir() / "raven-config.json"


def predecessors_raven_file() -> Path:
    """Where opencode-raven 2.x keeps its settings."""
    return opencode_config_dir() / "opencode-raven" / "raven-config.json"


def home(option: str = "") -> Path:
    return _chosen(option or os.environ.get("REEVE_HOME") or "~/.reeve")


def token_file(home: Path) -> Path:
    return home / "token"


def addon_script() -> Path:
    package = Path(__file__).parents[1]
    installed = package / "addon" / "reeve.py"
    return installed if installed.exists() else package.parent / "reeve.py"


def ledger_file() -> Path:
    return home() / "gate.jsonl"


def cache_dir() -> Path:
    return user_cache_path("opencode-reeve", appauthor=False)


def _chosen(path: str) -> Path:
    return Path(path).expanduser().absolute()
