"""Everything read from files, as one value that is replaced whole. Reading blocks."""

import time
from dataclasses import dataclass
from pathlib import Path

from ..config import jsonc, paths
from ..config.fallback import FallbackSettings
from ..config.files import Stamp, stamp
from ..config.jsonc import ConfigError, Document
from ..config.loading import Section, load
from ..config.raven import RavenSettings
from ..fallback.chains import Chains
from ..fallback.problems import problems
from ..opencode.accounts import Account, account_files, read_accounts
from ..providers.catalog import Catalog
from ..providers.registry import Registry

_ACCOUNT_POLL_SECONDS = 5  # opencode's database changes with every message, and its keys seldom


@dataclass(frozen=True)
class Setup:
    chains: Chains
    raven: RavenSettings
    warnings: list[str]
    errors: list[str]  # files whose last good settings stand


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


class SetupReader:
    def __init__(self, fallback_file: Path) -> None:
        self._fallback = SettingsFile(FallbackSettings, fallback_file)
        self._raven = SettingsFile(RavenSettings, paths.raven_file())
        self._account_stamps: list[Stamp] | None = None
        self._accounts: tuple[dict[str, Account], list[str]] = ({}, [])
        self._accounts_due = 0.0
        self._catalog: Catalog | None = None

    def has_changed(self, catalog: Catalog) -> bool:
        changes = [self._fallback.refresh(), self._raven.refresh(), self._refresh_accounts()]
        previous, self._catalog = self._catalog, catalog
        return any(changes) or previous is not catalog

    def read(self, catalog: Catalog) -> Setup:
        self.has_changed(catalog)
        fallback, raven = self._fallback, self._raven
        accounts, unread = self._accounts
        chains = Chains(fallback.settings, Registry(catalog, accounts, fallback.settings.providers))
        warnings = [
            *fallback.warnings,
            *problems(chains, fallback.document),
            *raven.warnings,
            *unread,
        ]
        return Setup(
            chains, raven.settings, warnings, list(filter(None, (fallback.error, raven.error)))
        )

    def _refresh_accounts(self) -> bool:
        if time.monotonic() < self._accounts_due:
            return False
        self._accounts_due = time.monotonic() + _ACCOUNT_POLL_SECONDS
        stamps = [stamp(path) for path in account_files()]
        if stamps == self._account_stamps:
            return False
        self._account_stamps, previous, self._accounts = stamps, self._accounts, read_accounts()
        return previous != self._accounts
