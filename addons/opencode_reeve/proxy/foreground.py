"""mitmdump with the addon, in this process."""

from mitmproxy.tools.main import mitmdump

from ..config import paths
from .launcher import script, wait_for_idle_gate_to_go


def serve(arguments: list[str]) -> None:
    wait_for_idle_gate_to_go(paths.home())
    mitmdump(["-s", str(script()), *arguments])
