"""Detects a Claude subscription. Its terms forbid a proxy, so Reeve leaves its traffic alone."""

import os
from contextlib import suppress
from pathlib import Path

from ..opencode.accounts import Account

HOST = "api.anthropic.com"
TOKEN_PREFIX = "sk-ant-oat"


def login_files() -> list[Path]:
    """The `claude` program's. On macOS only the second shows a login, kept in the keychain."""
    named = os.environ.get("CLAUDE_CONFIG_DIR")
    folder = Path(named or Path.home() / ".claude")
    return [folder / ".credentials.json", Path(named or Path.home()) / ".claude.json"]


def is_in_use(anthropic: Account | None) -> bool:
    """Whether opencode, or the `claude` program that v2 runs, may send a token. Reads the disk."""
    if any(value.startswith(TOKEN_PREFIX) for value in os.environ.values()):
        return True
    for file, key in zip(login_files(), (b'"claudeAiOauth"', b'"oauthAccount"'), strict=True):
        with suppress(OSError):
            if key in file.read_bytes():
                return True
    return anthropic is not None and anthropic.has_login
