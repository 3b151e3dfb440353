"""The settings that hold for one caller, whose project may rule providers out."""

import asyncio
from dataclasses import replace
from pathlib import Path

from cachetools import LRUCache, TTLCache

from ..fallback.chains import Chains
from ..opencode.caller import Caller
from ..opencode.config_files import project_documents
from ..opencode.plugin_report import PluginReport
from ..opencode.policies import ProviderPolicy
from ..providers.registry import OWN_PROVIDER, Scope
from .config import Config

_MAX_PROJECTS = 64
_FILES_SECONDS = 2


class Projects:
    """A cache of the config as each project narrows it."""

    def __init__(self) -> None:
        self.directory: Path | None = None  # for callers that name none: that of the gate's command
        self._policies = TTLCache[Path, ProviderPolicy](_MAX_PROJECTS, _FILES_SECONDS)
        self._configs = LRUCache[tuple[Chains, Scope], Config](_MAX_PROJECTS)

    async def config_for(self, caller: Caller, config: Config) -> Config:
        if caller.origin is None:
            return await self.config_in(caller.directory, config)
        report, (_, *above) = caller.origin.report, caller.origin.sessions
        in_use = {session.provider for session in above}
        # The user chose no tier for a subagent, so a stray API key is no consent to its use.
        is_users_choice = not above or OWN_PROVIDER in in_use
        return await self.config_by(report, config, None if is_users_choice else frozenset(in_use))

    async def config_by(
        self, report: PluginReport, config: Config, chosen: frozenset[str] | None = None
    ) -> Config:
        return await self._within(Scope(report.policy, report, chosen), config)

    async def config_in(self, directory: Path | None, config: Config) -> Config:
        """With no plugin to ask, by the project's files. They can only rule providers out."""
        if (directory := directory or self.directory) is None:
            return config
        if (policy := self._policies.get(directory)) is None:
            documents = await asyncio.to_thread(project_documents, directory)
            policy = self._policies[directory] = ProviderPolicy.of(documents)
        return await self._within(Scope(policy), config)

    async def _within(self, scope: Scope, config: Config) -> Config:
        chains = config.chains
        if scope == chains.registry.scope:
            return config
        if (found := self._configs.get((chains, scope))) is None:
            own = await asyncio.to_thread(chains.within, scope)
            found = self._configs.setdefault((chains, scope), replace(config, chains=own))
        return found
