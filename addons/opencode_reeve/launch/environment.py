"""The variables that have opencode load Reeve's plugin, or else use the gate as its proxy."""

import json
import os
from pathlib import Path

from ..config import jsonc, paths
from ..config.jsonc import ConfigError
from ..config.variables import client_variables
from ..jsonio import Json
from ..opencode.npm import is_install_pending, waits_for_install
from ..opencode.program import Program
from .gate_client import GateClient

PLUGIN = Path(__file__).parents[1] / "plugin"
_CONTENT, _LAUNCH = "OPENCODE_CONFIG_CONTENT", "REEVE_PLUGIN"


def loads_plugins(program: Program, arguments: list[str]) -> bool:
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    is_pure = os.environ.get("OPENCODE_PURE", "").lower() in ("1", "true") or any(
        option in ("--pure", "--pure=true") for option in options
    )
    return (program.is_v2 or not is_pure) and _config_with([]) is not None


def with_plugin(program: Program, link: GateClient, run: str, **choices: bool) -> dict[str, str]:
    """For one opencode. The plugin undoes these changes for all that opencode starts."""
    changes = {_CONTENT: _config_with([str(PLUGIN)]) or ""}
    if not program.is_v2 and is_install_pending(Path.cwd()) and not waits_for_install(Path.cwd()):
        changes["npm_config_offline"] = "true"  # else it waits for a package that nothing needs
    restore = {name: os.environ.get(name) for name in (*changes, _LAUNCH)}
    launch = {"url": link.address.url, "key": link.address.key, "run": run, "restore": restore}
    return os.environ | changes | {_LAUNCH: json.dumps(launch | choices)}


def with_proxy(link: GateClient) -> dict[str, str]:
    groups = client_variables(link.address.url, Path(link.address.ca_bundle))
    return os.environ | {name: value for group in groups for name, value in group.items()}


def shell_variables(url: str, ca_bundle: Path, home: Path) -> list[dict[str, str]]:
    """For a shell whose programs are to use a gate that the user started, a line to a group."""
    groups = client_variables(url, ca_bundle)
    if config := _config_with([[str(PLUGIN), {"url": url, "token": str(paths.token_file(home))}]]):
        groups.append({_CONTENT: config})
    if is_install_pending(None):
        # v1 waits for that install once it has a plugin. Offline, npm's retries take over a minute.
        groups.append({"npm_config_fetch_retries": "0"})
    return groups


def has_plugin() -> bool:
    """Whether this shell's variables load it."""
    return "opencode_reeve" in os.environ.get(_CONTENT, "")


def _config_with(plugins: list[object]) -> str | None:
    """The user's own value of the variable, with these in place of any earlier one of Reeve's."""
    try:
        config: Json = jsonc.parse(os.environ.get(_CONTENT, ""), Path(_CONTENT)).value
        own = [entry for entry in config.get("plugin", []) if not _is_reeves(entry)]
    except (ConfigError, AttributeError, TypeError):
        return None
    return json.dumps(config | {"plugin": own + plugins}, separators=(",", ":"))


def _is_reeves(entry: object) -> bool:
    path = entry[0] if isinstance(entry, list) and entry else entry
    return Path(str(path)).parts[-2:] == PLUGIN.parts[-2:]
