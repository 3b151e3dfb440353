"""mitmdump with the addon, in this process."""

from mitmproxy.tools.main import mitmdump

from .launcher import script


def serve(arguments: list[str]) -> None:
    mitmdump(["-s", str(script()), *arguments])
