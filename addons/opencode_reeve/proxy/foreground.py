"""Runs mitmdump with Reeve's addon, in this process."""

from mitmproxy.tools.main import mitmdump

from ..config import paths


def serve(arguments: list[str]) -> None:
    mitmdump(["-s", str(paths.addon_script()), *arguments])
