"""The environment variables that make opencode load Reeve's plugin, or use the gate as a proxy."""

import json
import os
from pathlib import Path
from typing import Any

from ..config import paths
from ..config.problem import ReeveError
from ..config.variables import client_variables
from ..opencode.npm import is_install_pending, waits_for_install
from ..opencode.program import Program
from .gate_client import GateClient

PLUGIN = Path(__file__).parents[1] / "plugin"
_CONTENT, _LAUNCH = "OPENCODE_CONFIG_CONTENT", "REEVE_PLUGIN"


def loads_plugins(program: Program, arguments: list[str]) -> bool:
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    is_pure = os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true")
    is_pure |= "--pure" in options or "--pure=true" in options
    return (program.is_v2 or not is_pure) and _config_with([]) is not None


def with_plugin(program: Program, gate: GateClient, run: str, **choices: bool) -> dict[str, str]:
    """For one opencode process. The plugin undoes the changes for the programs that it starts."""
    changes = {_CONTENT: _config_with([str(PLUGIN)]) or ""}
    if not program.is_v2 and is_install_pending(Path.cwd()) and not waits_for_install(Path.cwd()):
        changes["npm_config_offline"] = "true"  # else it waits for a package that nothing needs
    restore = {name: os.environ.get(name) for name in (*changes, _LAUNCH)}
    launch = {"url": gate.address.url, "key": gate.address.key, "run": run, "restore": restore}
    return os.environ | changes | {_LAUNCH: json.dumps(launch | choices)}


def with_proxy(gate: GateClient) -> dict[str, str]:
    groups = client_variables(gate.address.url, Path(gate.address.ca_bundle))
    return os.environ | {name: value for group in groups for name, value in group.items()}


def shell_variables(url: str, ca_bundle: Path, home: Path) -> list[dict[str, str]]:
    """For a shell that is to use a gate that the user started. Each group prints as one line."""
    groups = client_variables(url, ca_bundle)
    if config := _config_with([[str(PLUGIN), {"url": url, "token": str(paths.token_file(home))}]]):
        groups.append({_CONTENT: config})
    if is_install_pending(None):
        # v1 waits for that install once it has a plugin. Offline, npm's retries take over a minute.
        groups.append({"npm_config_fetch_retries": "0"})
    return groups


def has_plugin() -> bool:
    """Whether this shell's variables load Reeve's plugin."""
    return "opencode_reeve" in os.environ.get(_CONTENT, "")


def _config_with(plugins: list[object]) -> str | None:
    """The user's inline config with `plugins` in place of Reeve's own. None if it is invalid."""
    try:
        config = _inline_config()
        own = [entry for entry in config.get("plugin", []) if not _is_reeves(entry)]
    except (ReeveError, AttributeError, TypeError):
        return None
    return json.dumps(config | {"plugin": own + plugins}, separators=(",", ":"))


def _inline_config() -> Any:
    if not os.environ.get(_CONTENT):
        return {}
    from ..config import jsonc  # noqa: PLC0415 - slow, and seldom needed

    return jsonc.parse(os.environ[_CONTENT], Path(_CONTENT)).value


def _is_reeves(entry: object) -> bool:
    path = entry[0] if isinstance(entry, list) and entry else entry
    return Path(str(path)).parts[-2:] == PLUGIN.parts[-2:]
