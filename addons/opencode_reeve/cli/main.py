"""The `reeve` command. Each subcommand imports what it needs, so that `--help` is quick."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from .. import VERSION
from ..config import paths
from ..config.model_ref import ModelRef
from ..config.problem import ReeveError
from ..config.terminal import printable

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_with_servers = click.option(
    "--with-servers",
    is_flag=True,
    help="Add the MCP servers Context7, Exa and Grep.app, which will receive models' queries.",
)
_GROUPINGS = click.Choice(["day", "model", "chain", "agent", "session"])
_SEVERITIES = click.Choice(["critical", "high", "medium", "low"])
_LOG_LEVELS = click.Choice(["debug", "info", "warn", "error", "silent"])
_SHELLS = click.Choice(["bash", "zsh", "fish", "powershell"])
_PASS_THROUGH = {"ignore_unknown_options": True, "allow_interspersed_args": False}


class _Commands(click.Group):
    """Shows the errors that a user can fix as one line, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits quietly on that
        except (ReeveError, OSError) as error:
            raise click.ClickException(printable(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def main() -> None:
    """Reeve sits between opencode and its model providers. It falls back to another model when one
    fails, shortens long search results, and records what each request cost.

    Start with `reeve setup`, then `reeve run` or `reeve run "Fix the failing test"`. A running
    Reeve process is called a gate.
    """


@main.command(context_settings=_PASS_THROUGH, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Run opencode through Reeve, with a prompt or opencode's arguments."""
    from .run import run

    raise SystemExit(run(list(arguments)))


@main.command()
@click.option("--serve", is_flag=True, help="Keep running afterwards, to try your own requests.")
def demo(serve: bool) -> None:
    """See Reeve at work, with no API key, network or opencode."""
    from .demo.walkthrough import run

    run(serve=serve)


@main.command()
@click.argument("words", nargs=-1, metavar="[COMMAND]")
@_with_servers
def raven(words: tuple[str, ...], with_servers: bool) -> None:
    """Control Raven, which shortens long search results.

    COMMAND is on, off, model NAME, effort LEVEL, timeout SECONDS, stats or update, as for /raven in
    opencode. `config` prints Raven's entries for opencode's config, and takes --with-servers.
    """
    from .raven import command, missing_entries

    click.echo(missing_entries(with_servers) if words == ("config",) else command(list(words)))


@main.command()
@click.argument("revisions", required=False, metavar="[GIT RANGE]")
@click.option("--model", help="A provider/model, tier or chain to review with.")
@click.option("--fail-on", type=_SEVERITIES, help="Exit with 1 on a finding at least this severe.")
@_json
def review(revisions: str | None, model: str | None, fail_on: str | None, as_json: bool) -> None:
    """Have a model review a git diff.

    By default it reviews your uncommitted changes and new files, with a model that did not make
    the last edits. Exits with 2 if any part of the diff could not be reviewed.
    """
    from .review import run

    raise SystemExit(run(revisions, model, fail_on, as_json=as_json))


def _model(context: click.Context, option: click.Parameter, ref: str | None) -> str | None:
    if ref is not None and not ModelRef.parse(ref).is_complete:
        raise click.BadParameter('must be "provider/model"')
    return ref


@main.command()
@click.option("-m", "--model", callback=_model, help="The provider/model for tasks that name none.")
@click.option("-f", "--fallback-model", callback=_model, help="The one to use if that one fails.")
@click.option("--log-level", type=_LOG_LEVELS, default="warn", help="How much to log to stderr.")
@click.option("--setup", is_flag=True, help="Choose the models, and print your client's config.")
def mcp(model: str | None, fallback_model: str | None, log_level: str, setup: bool) -> None:
    """Let other assistants give tasks to opencode, over MCP on stdio."""
    from .mcp import serve, wizard

    wizard() if setup else serve(model, fallback_model, log_level)


@main.command(context_settings=_PASS_THROUGH, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def serve(arguments: tuple[str, ...]) -> None:
    """Run a gate in this terminal, as a proxy. Takes mitmdump's options."""
    from ..proxy.foreground import serve

    serve(list(arguments))


@main.command()
def addon() -> None:
    """Print the addon's path, for mitmproxy -s or mitmweb -s."""
    click.echo(paths.addon_script())


@main.command()
@click.option("--yes", is_flag=True, help="Make the changes without asking.")
@click.option("--undo", is_flag=True, help="Restore the files that setup changed.")
@_with_servers
def setup(yes: bool, undo: bool, with_servers: bool) -> None:
    """Propose models to fall back on, from your API keys.

    It shows the chains (lists of models to try in order) and asks before it writes them.
    """
    from .setup import dialogue

    dialogue.undo() if undo else dialogue.run(yes=yes, with_servers=with_servers)


@main.command()
def doctor() -> None:
    """Check your installation, and say how to fix each problem."""
    from .doctor import run

    raise SystemExit(run())


@main.command()
@click.option("--shell", type=_SHELLS, help="The syntax to print. By default, your shell's.")
def env(shell: str | None) -> None:
    """Print the variables that make a shell use `reeve serve`."""
    from ..config.variables import assignments, users_shell
    from ..launch.environment import shell_variables
    from ..launch.gate_client import users_gate

    if (gate := users_gate(paths.home())) is None:
        raise ReeveError("no gate is running. Start one with `reeve serve`, or use `reeve run`.")
    for group in shell_variables(gate.address.url, Path(gate.address.ca_bundle), paths.home()):
        click.echo(assignments(group, shell or users_shell()))


@main.command()
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def panel(no_browser: bool) -> None:
    """Open a web page with costs, live requests and settings."""
    import asyncio

    from .panel import serve

    with suppress(KeyboardInterrupt):
        asyncio.run(serve(opens_browser=not no_browser))


@main.command(context_settings={"show_default": True})
@click.option("--by", type=_GROUPINGS, multiple=True, default=["day", "model"], help="Group by.")
@click.option("--days", type=click.IntRange(1, 36_500), default=7, help="How many days to cover.")
@click.option("--all", "all_time", is_flag=True, help="Cover all recorded requests.")
@_json
def stats(by: tuple[Any, ...], days: int, all_time: bool, as_json: bool) -> None:
    """Sum up cost, cache hits, errors, latency and savings.

    Each --by prints a table. A session's figures include its subagents'.
    """
    from .reports import stats

    stats(list(by), None if all_time else days, as_json=as_json)


@main.command()
@click.option("-n", "count", type=click.IntRange(0, 200), default=10, help="Earlier lines to show.")
@click.option("--follow/--no-follow", default=True, help="Keep waiting for more (the default).")
@_json
def tail(count: int, follow: bool, as_json: bool) -> None:
    """Print a line for each call to a model, as it ends."""
    from .reports import tail

    tail(count, follow=follow, as_json=as_json)


@main.command()
@click.argument("name", metavar="ID")
@_json
def show(name: str, as_json: bool) -> None:
    """Show which models a request or session tried, and why.

    ID is a request's id from `reeve tail`, or a session's from `reeve stats --by session`.
    """
    from .reports import show

    show(name, as_json=as_json)
