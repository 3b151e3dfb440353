"""v1 installs a package into each config folder, and waits for that if it has any plugin."""

import os
from pathlib import Path

from ..config import paths
from .config_files import project_documents


def is_install_pending(project: Path | None) -> bool:
    installed = Path("node_modules", "@opencode-ai", "plugin")
    return not all((folder / installed).exists() for folder in _folders(project))


def waits_for_install(project: Path) -> bool:
    """Whether it does so without Reeve too, for the user's own plugins or tools."""
    scripts = (
        script
        for folder in _folders(project)
        for name in ("plugin", "plugins", "tool", "tools")
        for script in (folder / name).glob("*.[jt]s")
    )
    documents = project_documents(project)
    return any(scripts) or any(
        document.get("plugin") or document.get("plugins") for document in documents
    )


def _folders(project: Path | None) -> list[Path]:
    above = [project, *project.parents] if project else []
    own = [folder / ".opencode" for folder in (*above, Path.home())]
    named = [Path(folder)] if (folder := os.environ.get("OPENCODE_CONFIG_DIR")) else []
    return [paths.opencode_config_dir(), *filter(Path.is_dir, own + named)]
