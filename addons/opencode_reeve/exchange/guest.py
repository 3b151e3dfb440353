"""What the gate holds for one `reeve` command, for as long as that runs."""

import os
from collections.abc import Mapping
from dataclasses import replace

from multidict import CIMultiDict

from ..ledger.totals import Totals
from ..opencode.launch import Launch
from .setup import Payer, Setup


class Guest:
    setup: Setup  # the gate's settings with this shell's keys, so that no other shell's pay

    def __init__(self, launch: Launch, lent: Mapping[str, str], gates: Setup) -> None:
        """Blocks."""
        self.launch = launch
        self.totals = Totals()
        env = {**lent, **launch.shell}
        self._payer = Payer(CIMultiDict(env) if os.name == "nt" else env)
        self._gates: Setup | None = None
        self.follow(gates)

    def follow(self, gates: Setup) -> None:
        """Blocks."""
        if self._payer.refresh() or gates is not self._gates:
            chains = self._payer.chains(gates.chains.settings, gates.chains.registry.catalog)
            self._gates, self.setup = gates, replace(gates, chains=chains)
