"""Reads the providers that the user has configured in opencode, and their keys, from disk."""

import os
import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..config import jsonc, paths
from ..config.jsonc import ConfigError
from ..jsonio import Json, as_object
from .config_files import unreadable, user_documents, user_files

_PLACEHOLDER = re.compile(r"\{(env|file):([^}]+)\}")


@dataclass
class Account:
    """What opencode's config and credential stores say about one provider."""

    base_url: str | None = None
    package: str | None = None
    config_key: str | None = field(default=None, repr=False)
    stored_key: str | None = field(default=None, repr=False)  # never a subscription's token
    has_login: bool = False
    login_tokens: list[str] = field(default_factory=list, repr=False)  # read only to mask them
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    models: Json = field(default_factory=dict)


def account_files(env: Mapping[str, str]) -> list[Path]:
    data, database = paths.opencode_data_dir(env), paths.opencode_database(env)
    return [*user_files(env), data / "auth.json", database, Path(f"{database}-wal")]


def read_accounts(env: Mapping[str, str] = os.environ) -> tuple[dict[str, Account], list[str]]:
    """The accounts by provider id, and what could not be read.

    A project's own config is left out: a cloned repository must not say where keys go.
    """
    accounts: dict[str, Account] = {}
    problems = unreadable(user_files(env))
    for read in (_read_config, _read_v1_store, _read_v2_store):
        try:
            read(accounts, env)
        except ConfigError as error:
            problems.append(str(error))
    return accounts, [f"{problem} (Reeve ignores this opencode file)" for problem in problems]


def open_database(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)


def _read_config(accounts: dict[str, Account], env: Mapping[str, str]) -> None:
    accounts |= accounts_in(user_documents(env), env)


def accounts_in(documents: list[Json], env: Mapping[str, str] = os.environ) -> dict[str, Account]:
    accounts: dict[str, Account] = {}
    for document in documents:
        entries = _section(document, "provider") | _section(document, "providers")
        for name in entries:
            entry = _section(entries, name)
            account = accounts.setdefault(name, Account())
            options = _section(entry, "options") | _section(entry, "settings")
            url = _fill(options.get("baseURL") or entry.get("api"), env)
            package = _fill(entry.get("npm") or entry.get("package"), env)
            account.base_url, account.package = url or account.base_url, package or account.package
            account.config_key = _fill(options.get("apiKey"), env) or account.config_key
            headers = _section(entry, "headers") | _section(options, "headers")
            account.headers |= {name: _fill(value, env) or "" for name, value in headers.items()}
            account.models |= _section(entry, "models")
    return accounts


def _read_v1_store(accounts: dict[str, Account], env: Mapping[str, str]) -> None:
    path = paths.opencode_data_dir(env) / "auth.json"
    text = jsonc.read_text(path)
    entries = as_object(text) if text.strip() else {}
    if entries is None:
        raise ConfigError(f"{path}: is not a JSON object")
    for name, entry in entries.items():
        _store(accounts, name, entry)


def _read_v2_store(accounts: dict[str, Account], env: Mapping[str, str]) -> None:
    path = paths.opencode_database(env)
    if not path.exists():
        return
    try:
        with closing(open_database(path)) as db:
            if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'credential'").fetchone():
                query = "SELECT integration_id, value FROM credential ORDER BY active"
                for name, value in db.execute(query):
                    _store(accounts, str(name), as_object(value))
    except sqlite3.Error as error:
        raise ConfigError(f"{path}: {error}") from error


def _store(accounts: dict[str, Account], name: str, entry: Any) -> None:
    account = accounts.setdefault(name, Account())
    if not isinstance(entry, dict):
        return
    if entry.get("type") in ("api", "key", None) and isinstance(entry.get("key"), str):
        account.stored_key = entry["key"]
    if entry.get("type") == "oauth":
        account.has_login = True
        account.login_tokens += [str(entry[key]) for key in ("access", "refresh") if entry.get(key)]


def _section(holder: Json, key: str) -> Json:
    value = holder.get(key)
    return value if isinstance(value, dict) else {}


def _fill(value: Any, env: Mapping[str, str]) -> str | None:
    """Expands `{env:NAME}` and `{file:PATH}`."""

    def content(found: re.Match[str]) -> str:
        if found[1] == "env":
            return env.get(found[2], "")
        return jsonc.read_text(paths.opencode_config_dir(env) / Path(found[2]).expanduser()).strip()

    return _PLACEHOLDER.sub(content, value) if isinstance(value, str) else None
