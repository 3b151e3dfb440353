"""`reeve panel`."""

import asyncio
import webbrowser

import click

from ..config import paths
from ..config.address import token_of
from ..control.server import gate_for_shell, serving
from ..launch.command_gate import listen


async def serve(*, opens_browser: bool) -> None:
    home, listener = paths.home(), listen()
    token = token_of(home)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/#token={token}"
    async with serving(listener, await gate_for_shell(home, "reeve panel"), token):
        click.echo(f"The panel is at {url}\nPress Ctrl-C to stop.")
        if opens_browser:
            await asyncio.to_thread(webbrowser.open, url)
        await asyncio.Event().wait()
