"""v1 installs an npm package into each config folder, and waits for that if it has a plugin."""

import os
from pathlib import Path

from ..config import paths


def is_install_pending(project: Path | None) -> bool:
    installed = Path("node_modules", "@opencode-ai", "plugin")
    return not all((folder / installed).exists() for folder in _folders(project))


def waits_for_install(project: Path) -> bool:
    """Whether v1 would wait even without Reeve, for the user's own plugins or tools."""
    from .config_files import project_documents  # noqa: PLC0415 - slow, and seldom needed

    names = ("plugin", "plugins", "tool", "tools")
    folders = (folder / name for folder in _folders(project) for name in names)
    return any(any(folder.glob("*.[jt]s")) for folder in folders) or any(
        document.get("plugin") or document.get("plugins") for document in project_documents(project)
    )


def _folders(project: Path | None) -> list[Path]:
    above = [project, *project.parents] if project else []
    own = [folder / ".opencode" for folder in (*above, Path.home())]
    named = [Path(folder)] if (folder := os.environ.get("OPENCODE_CONFIG_DIR")) else []
    return [paths.opencode_config_dir(), *filter(Path.is_dir, own + named)]
