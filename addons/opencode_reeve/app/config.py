"""Everything read from files, as one value that is replaced whole. Reading blocks."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import jsonc, paths
from ..config.fallback import FallbackSettings
from ..config.files import Stamp, stamp
from ..config.jsonc import ConfigError, Document
from ..config.loading import Section, load
from ..config.raven import RavenFile, RavenSettings, merged
from ..fallback.chains import Chains
from ..fallback.problems import problems
from ..opencode.accounts import Account, account_files, read_accounts
from ..opencode.config_files import user_documents
from ..opencode.policies import ProviderPolicy
from ..providers import claude_plan
from ..providers.catalog import Catalog
from ..providers.registry import Registry, Scope
from ..raven.model import model_problem

_ACCOUNT_POLL_SECONDS = 5  # opencode's database changes with every message, and its keys seldom


@dataclass(frozen=True)
class Config:
    """Reeve's settings, with opencode's providers and the catalog."""

    chains: Chains
    raven: RavenSettings
    errors: list[str]  # files whose last good settings stay in effect
    faults: list[str]  # settings that cannot work
    notes: list[str]  # keys that set nothing, and files of opencode's that are left out

    @property
    def warnings(self) -> list[str]:
        return self.notes + self.faults


class SettingsFile[S: Section]:
    """One file, whose last good settings stay while it is broken."""

    def __init__(self, kind: type[S], path: Path) -> None:
        self.document = Document(path)
        self.settings = kind()
        self.warnings: list[str] = []
        self.error: str | None = None
        self._stamp: Stamp = None

    def refresh(self) -> bool:
        """Read the file again if it has changed, and tell whether it had."""
        current = stamp(self.document.path)
        if current == self._stamp:
            return False
        self._stamp = current
        try:
            document = jsonc.read(self.document.path)
            self.settings, self.warnings = load(type(self.settings), document)
            self.document, self.error = document, None
        except ConfigError as error:
            self.error = str(error)
        return True


class _Accounts:
    """The providers that the user has set up in opencode, and those that they have disabled."""

    def __init__(self) -> None:
        self.by_name: dict[str, Account] = {}
        self.unread: list[str] = []
        self.policy = ProviderPolicy()
        self.has_claude_plan = False
        self._stamps: list[Stamp] | None = None
        self._due = 0.0

    def refresh(self) -> bool:
        """Read them again if they may have changed, and tell whether they had."""
        if time.monotonic() < self._due:
            return False
        self._due = time.monotonic() + _ACCOUNT_POLL_SECONDS
        stamps = list(map(stamp, account_files(os.environ) + claude_plan.login_files()))
        if stamps == self._stamps:
            return False
        self._stamps, previous = stamps, self._state()
        self.by_name, self.unread = read_accounts()
        self.policy = ProviderPolicy.of(user_documents())
        self.has_claude_plan = claude_plan.is_in_use(self.by_name.get("anthropic"))
        return previous != self._state()

    def _state(self) -> tuple[object, ...]:
        return self.by_name, self.unread, self.policy, self.has_claude_plan


class ConfigReader:
    """Reads all the files, and tells whether any has changed."""

    def __init__(self, fallback_file: Path) -> None:
        self._fallback = SettingsFile(FallbackSettings, fallback_file)
        self._ravens = [
            SettingsFile(RavenFile, path)
            for path in (paths.predecessors_raven_file(), paths.raven_file())
        ]
        self._files: list[SettingsFile[Any]] = [self._fallback, *self._ravens]
        self._accounts = _Accounts()
        self._catalog: Catalog | None = None

    def has_changed(self, catalog: Catalog) -> bool:
        changes = [*(file.refresh() for file in self._files), self._accounts.refresh()]
        previous, self._catalog = self._catalog, catalog
        return any(changes) or previous is not catalog

    def read(self, catalog: Catalog) -> Config:
        self.has_changed(catalog)
        fallback, accounts = self._fallback, self._accounts
        registry = Registry(
            catalog,
            accounts.by_name,
            fallback.settings.providers,
            scope=Scope(accounts.policy),
            has_claude_plan=accounts.has_claude_plan,
        )
        chains = Chains(fallback.settings, registry)
        raven = merged(*(file.settings for file in self._ravens))
        faults = [fallback.document.about(keys, text) for keys, text, _ in problems(chains)]
        if raven.model and (problem := model_problem(raven.model, chains)):
            faults.append(f"Raven's model {raven.model} {problem}, so the default one is used")
        errors = [file.error for file in self._files if file.error]
        notes = [warning for file in self._files for warning in file.warnings] + accounts.unread
        return Config(chains, raven, errors, faults, notes)
