"""`reeve env` and `reeve panel`."""

import asyncio
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from ..config import paths
from ..config.address import token_of
from ..config.variables import assignments, users_shell
from ..launch.command_gate import listen
from ..launch.environment import shell_variables
from ..launch.gate_client import users_gate


def env(shell: str | None) -> None:
    home = paths.home()
    if (link := users_gate(home)) is None:
        raise click.ClickException(
            "no gate is running. Start one with `reeve serve`, or use `reeve run`."
        )
    for group in shell_variables(link.address.url, Path(link.address.ca_bundle), home):
        click.echo(assignments(group, shell or users_shell()))


def panel(*, opens_browser: bool) -> None:
    with suppress(KeyboardInterrupt):
        asyncio.run(_serve_panel(opens_browser))


async def _serve_panel(opens_browser: bool) -> None:
    from ..control.server import gate_for_shell, serving  # noqa: PLC0415 - `env` is quicker without

    home, listener = paths.home(), listen()
    token = token_of(home)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/#token={token}"
    async with serving(listener, await gate_for_shell(home, "reeve panel"), token):
        click.echo(f"The panel is at {url}\nCtrl-C ends.")
        if opens_browser:
            await asyncio.to_thread(webbrowser.open, url)
        await asyncio.Event().wait()
