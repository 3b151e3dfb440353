"""Reeve's version, and the command that upgrades it the way that it was installed."""

import json
import re
import shlex
import sys
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

_NAME = "opencode-reeve"


def upgrade_advice() -> str:
    try:
        installed = metadata.distribution(_NAME)
    except metadata.PackageNotFoundError:
        return f"Reeve runs from a clone. To upgrade it:\n  {_pull(Path(__file__).parents[2])}"
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    installer = (installed.read_text("INSTALLER") or "").strip()
    command = upgrade_command(origin, Path(sys.prefix), installer)
    return f"Reeve {installed.version}. To upgrade it, run this, then restart it:\n  {command}"


def upgrade_command(origin: dict[str, Any], prefix: Path, installer: str) -> str:
    """`origin` is the package's direct_url.json."""
    url = re.sub(r"(?<=//)(?!git@)[^/]*@", "", str(origin.get("url", "")))  # it may hold a token
    folder = Path(url2pathname(urlsplit(url).path)) if "dir_info" in origin else None
    if folder and "editable" in origin["dir_info"] and prefix == folder / ".venv":
        return f"{_pull(folder)} && {shlex.quote(str(folder / '.ci' / 'install'))}"
    if (prefix / "uv-receipt.toml").exists():
        command = f"uv tool upgrade --reinstall {_NAME}"
    elif (prefix / "pipx_metadata.json").exists():
        command = f"pipx reinstall {_NAME}"
    else:
        python = shlex.quote(sys.executable)
        uv, pip = f"uv pip install --python {python}", f"{python} -m pip install"
        tool = uv if installer == "uv" else pip
        source = str(folder) if folder else f"git+{url}" if "vcs_info" in origin else url or _NAME
        command = f"{tool} --upgrade --force-reinstall {shlex.quote(source)}"
    return f"{_pull(folder)} && {command}" if folder else command


def _pull(folder: Path) -> str:
    return f"git -C {shlex.quote(str(folder))} pull"
