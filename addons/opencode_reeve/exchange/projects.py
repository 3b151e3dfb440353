"""The settings that hold for one caller, whose project has a say in which providers are used."""

import asyncio
from dataclasses import replace
from pathlib import Path

from cachetools import LRUCache, TTLCache

from ..fallback.chains import Chains
from ..opencode.caller import Caller
from ..opencode.config_files import project_documents
from ..opencode.policies import ProviderPolicy
from ..opencode.report import Report
from ..providers.registry import OWN_PROVIDER, Scope
from .setup import Setup

_MAX_PROJECTS = 64
_FILES_SECONDS = 2


class Projects:
    def __init__(self) -> None:
        self.directory: Path | None = None  # for callers that name none: that of the gate's command
        self._policies = TTLCache[Path, ProviderPolicy](_MAX_PROJECTS, _FILES_SECONDS)
        self._setups = LRUCache[tuple[Chains, Scope], Setup](_MAX_PROJECTS)

    async def setup_for(self, caller: Caller, setup: Setup) -> Setup:
        if caller.origin is None:
            return await self.setup_in(caller.directory, setup)
        report, (_, *above) = caller.origin.report, caller.origin.sessions
        in_use = {it.provider for it in above}
        # The user chose no tier for a subagent, so a key that lies about is no consent to one.
        is_users_choice = not above or OWN_PROVIDER in in_use
        return await self.setup_by(report, setup, None if is_users_choice else frozenset(in_use))

    async def setup_by(
        self, report: Report, setup: Setup, chosen: frozenset[str] | None = None
    ) -> Setup:
        return await self._within(Scope(report.policy, report, chosen), setup)

    async def setup_in(self, directory: Path | None, setup: Setup) -> Setup:
        """With no plugin to ask, by the project's files. They can only rule providers out."""
        if (directory := directory or self.directory) is None:
            return setup
        if (policy := self._policies.get(directory)) is None:
            documents = await asyncio.to_thread(project_documents, directory)
            policy = self._policies[directory] = ProviderPolicy.of(documents)
        return await self._within(Scope(policy), setup)

    async def _within(self, scope: Scope, setup: Setup) -> Setup:
        chains = setup.chains
        if scope == chains.registry.scope:
            return setup
        if (found := self._setups.get((chains, scope))) is None:
            own = await asyncio.to_thread(chains.within, scope)
            found = self._setups.setdefault((chains, scope), replace(setup, chains=own))
        return found
