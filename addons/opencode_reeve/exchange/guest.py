"""What the gate holds for one `reeve` command, for as long as that runs."""

import os
from collections.abc import Mapping

from multidict import CIMultiDict

from ..ledger.totals import Totals
from ..opencode.launch import Launch
from .setup import Files, Payer


class Guest:
    def __init__(self, launch: Launch, lent: Mapping[str, str], files: Files) -> None:
        """Blocks."""
        self.launch = launch
        self.totals = Totals()
        env = {**lent, **launch.shell}
        self._payer = Payer(CIMultiDict(env) if os.name == "nt" else env)
        self._payer.refresh()
        # The gate's settings with this shell's keys, so that no other shell's pay.
        self.setup = self._payer.setup(files)

    def follow(self, files: Files) -> None:
        """Blocks."""
        if self._payer.refresh() or files is not self.setup.files:
            self.setup = self._payer.setup(files)
