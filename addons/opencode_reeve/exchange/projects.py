"""The settings that hold for one caller, whose project has a say in which providers are used."""

from ..opencode.caller import Caller
from .setup import Setup


class Projects:
    async def setup_for(self, caller: Caller, setup: Setup) -> Setup:
        return setup
