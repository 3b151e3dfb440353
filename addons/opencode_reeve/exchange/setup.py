"""Everything read from files, as one value that is replaced whole. Reading blocks."""

import os
import time
from collections.abc import Mapping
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
from ..providers.catalog import Catalog
from ..providers.registry import Registry
from ..raven.model import model_problem

_ACCOUNT_POLL_SECONDS = 5  # opencode's database changes with every message, and its keys seldom


@dataclass(frozen=True)
class Files:
    """The part of a setup that is the same whoever pays."""

    fallback: FallbackSettings
    document: Document  # of the fallback settings
    catalog: Catalog
    raven: RavenSettings
    warnings: list[str]
    errors: list[str]  # files whose last good settings stand


@dataclass(frozen=True)
class Setup:
    files: Files
    chains: Chains
    warnings: list[str]

    @property
    def raven(self) -> RavenSettings:
        return self.files.raven

    @property
    def errors(self) -> list[str]:
        return self.files.errors


class SettingsFile[S: Section]:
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


class Payer:
    """The keys and accounts that one environment leads to."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._unread: list[str] = []
        self._env = env
        self._accounts: dict[str, Account] = {}
        self._stamps: list[Stamp] | None = None
        self._due = 0.0

    def refresh(self) -> bool:
        """Read opencode's accounts again if they may have changed, and tell whether they had."""
        if time.monotonic() < self._due:
            return False
        self._due = time.monotonic() + _ACCOUNT_POLL_SECONDS
        stamps = [stamp(path) for path in account_files(self._env)]
        if stamps == self._stamps:
            return False
        self._stamps, previous = stamps, (self._accounts, self._unread)
        self._accounts, self._unread = read_accounts(self._env)
        return previous != (self._accounts, self._unread)

    def setup(self, files: Files) -> Setup:
        registry = Registry(files.catalog, self._accounts, files.fallback.providers, self._env)
        chains, model = Chains(files.fallback, registry), files.raven.model
        warnings = [*files.warnings, *problems(chains, files.document), *self._unread]
        if model and (problem := model_problem(model, chains)):
            warnings.append(f"Raven's model {model} {problem}, so the default one serves")
        return Setup(files, chains, warnings)


class SetupReader:
    def __init__(self, fallback_file: Path) -> None:
        self._fallback = SettingsFile(FallbackSettings, fallback_file)
        self._ravens = [
            SettingsFile(RavenFile, path)
            for path in (paths.predecessors_raven_file(), paths.raven_file())
        ]
        self._files: list[SettingsFile[Any]] = [self._fallback, *self._ravens]
        self._payer = Payer(os.environ)
        self._catalog: Catalog | None = None

    def has_changed(self, catalog: Catalog) -> bool:
        changes = [*(it.refresh() for it in self._files), self._payer.refresh()]
        previous, self._catalog = self._catalog, catalog
        return any(changes) or previous is not catalog

    def read(self, catalog: Catalog) -> Setup:
        self.has_changed(catalog)
        files = Files(
            self._fallback.settings,
            self._fallback.document,
            catalog,
            merged(*(file.settings for file in self._ravens)),
            [warning for file in self._files for warning in file.warnings],
            [file.error for file in self._files if file.error],
        )
        return self._payer.setup(files)
