"""`reeve mcp` and `reeve mcp --setup`."""

import json
import logging
import shlex
import shutil
import sys
from pathlib import Path

import click

from ..config import jsonc, paths
from ..config.jsonc import ConfigError, KeyPath
from ..config.loading import load, nearest
from ..config.saving import save_values
from ..config.task_server import TaskServerSettings
from ..config.terminal import printable
from ..fallback.tiers import TIERS
from ..opencode.program import Program
from ..opencode.recent_models import last_used_model

logger = logging.getLogger(__name__)


def serve(model: str | None, fallback_model: str | None, log_level: str) -> None:
    from ..tasks.pool import TaskPool  # noqa: PLC0415 - the SDK takes a second to import
    from ..tasks.server import server  # noqa: PLC0415

    level = {"warn": "WARNING", "silent": "CRITICAL"}.get(log_level, log_level.upper())
    logging.basicConfig(stream=sys.stderr, level=level)
    # Start even with broken settings: MCP clients show a tool's error, but hide a server's.
    settings, error = TaskServerSettings(), None
    try:
        settings, warnings = load(TaskServerSettings, jsonc.read(paths.task_server_file()))
        for warning in warnings:
            logger.warning("%s", warning)
    except ConfigError as broken:
        logger.error("%s", error := str(broken))
    flags = {"model": model, "fallback_model": fallback_model}
    settings = settings.model_copy(update={key: flag for key, flag in flags.items() if flag})
    server(TaskPool(settings, paths.home()), error).run()


def wizard() -> None:
    file = paths.task_server_file()
    settings, _ = load(TaskServerSettings, jsonc.read(file))
    program = Program.find()
    models = list(dict.fromkeys([*program.models(), *TIERS]))
    for number, name in enumerate(models, 1):
        click.echo(f"{number:>4}  {printable(name)}")
    model, fallback = settings.model or last_used_model(), settings.fallback_model or "none"
    agent, agents = settings.defaults.agent or "build", click.Choice(["explore", "plan", "build"])
    values: dict[KeyPath, object] = {
        ("model",): _choose("Model", models, model),
        ("fallbackModel",): _choose("Fallback model", [*models, "none"], fallback),
        ("defaults", "agent"): click.prompt("Default agent", agent, type=agents),
    }
    save_values(file, TaskServerSettings, values)
    installed = shutil.which("reeve", path=Path(sys.executable).parent)
    command = [*([installed] if installed else [sys.executable, "-m", "opencode_reeve.cli"]), "mcp"]
    # A desktop app does not have the shell's PATH.
    desktop = {"command": command[0], "args": command[1:], "env": {"REEVE_OPENCODE": program.path}}
    click.echo(f"\nSaved in {file}.\nFor Claude Code, run:")
    click.echo(f"  claude mcp add opencode -- {shlex.join(command)}")
    click.echo("\nFor Claude Desktop, add this to claude_desktop_config.json:")
    click.echo(json.dumps({"mcpServers": {"opencode": desktop}}, indent=2))


def _choose(what: str, models: list[str], default: str | None) -> str | None:
    def read(typed: str) -> str:
        if typed.isdecimal() and 0 < int(typed) <= len(models):
            return models[int(typed) - 1]
        if typed not in (*models, default):
            raise click.BadParameter(f"{typed} is not in the list{nearest(typed, models)}")
        return typed

    name: str = click.prompt(f"{what}, by number or name", default, value_proc=read)
    return None if name == "none" else name
