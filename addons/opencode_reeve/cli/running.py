"""`reeve env` and `reeve panel`."""

import time
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from ..config import paths
from ..config.address import token_of
from ..config.variables import assignments, client_variables, users_shell
from ..proxy import launcher


def env(shell: str | None) -> None:
    with launcher.running(paths.home()) as link:
        if link is None:
            raise click.ClickException(
                "no gate is running. Start one with `reeve serve`, or use `reeve run`."
            )
        for group in client_variables(link.address.url, Path(link.address.ca_bundle)):
            click.echo(assignments(group, shell or users_shell()))


def panel(*, opens_browser: bool) -> None:
    with suppress(KeyboardInterrupt), launcher.gate(paths.home()) as link:
        url = f"{link.url}/#token={token_of(paths.home())}"
        click.echo(f"The panel is at {url}\nCtrl-C ends.")
        if opens_browser:
            webbrowser.open(url)
        while True:
            time.sleep(3600)
