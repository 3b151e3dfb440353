"""The `reeve` command. Each subcommand imports what it needs, so that `--help` is quick."""

from typing import Any

import click

from .. import VERSION
from ..config.problem import ReeveError

_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on that
        except (ReeveError, OSError) as error:
            from ..config.terminal import printable

            raise click.ClickException(printable(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION)
def main() -> None:
    """Reeve: a gate between opencode and its model providers."""


@main.command(
    context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False},
    add_help_option=False,
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run(arguments: tuple[str, ...]) -> None:
    """Run opencode through Reeve, with these arguments. It changes none of opencode's files."""
    from .run import run

    raise SystemExit(run(list(arguments)))


@main.command()
@click.option("--serve", is_flag=True, help="Stay up afterwards, to try your own requests.")
def demo(serve: bool) -> None:
    """Show a fallback, a redirect and the ledger. Needs no key and no network."""
    from .demo.story import play

    play(serve=serve)


@main.command()
@click.argument("words", nargs=-1)
@click.option(
    "--with-servers",
    is_flag=True,
    help="With config: add Context7, Exa and Grep.app, which then receive the models' queries.",
)
def raven(words: tuple[str, ...], with_servers: bool) -> None:
    """Raven's settings and savings, as /raven in opencode.

    WORDS is on, off, model NAME, effort LEVEL, timeout SECONDS, stats or update; or config, which
    prints Raven's entries for opencode's config.
    """
    from .raven import run

    run(list(words), with_servers=with_servers)


@main.command()
@click.argument("revisions", required=False, metavar="[GIT RANGE]")
@click.option("--model", help="A provider/model, tier or chain. By default not the author's.")
@click.option(
    "--fail-on",
    type=click.Choice(["critical", "high", "medium", "low"]),
    help="Exit with 1 if a finding is this severe, or more.",
)
@_as_json
def review(revisions: str | None, model: str | None, fail_on: str | None, as_json: bool) -> None:
    """Review a diff: by default the working tree's, new files too.

    Exits with 2 if the review could not be made, or not of the whole diff.
    """
    from .review import run

    raise SystemExit(run(revisions, model, fail_on, as_json=as_json))


def _model(context: click.Context, option: click.Parameter, ref: str | None) -> str | None:
    if ref is not None and not all(ref.partition("/")):
        raise click.BadParameter('must be "provider/model"')
    return ref


@main.command()
@click.option("-m", "--model", callback=_model, help="The provider/model for tasks that name none.")
@click.option(
    "-f", "--fallback-model", callback=_model, help="The one to go on with if that fails."
)
@click.option(
    "--log-level", type=click.Choice(["debug", "info", "warn", "error", "silent"]), default="warn"
)
@click.option(
    "--setup", is_flag=True, help="Choose the models, and print the lines for your client."
)
def mcp(model: str | None, fallback_model: str | None, log_level: str, setup: bool) -> None:
    """Serve MCP on stdio, so that other assistants can hand tasks to opencode."""
    from .mcp import serve, wizard

    wizard() if setup else serve(model, fallback_model, log_level)


@main.command(context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def serve(arguments: tuple[str, ...]) -> None:
    """Run the gate here, as mitmdump with the addon and these arguments of mitmdump's."""
    from ..proxy.foreground import serve

    serve(list(arguments))


@main.command()
def addon() -> None:
    """Print the addon's path, for mitmproxy -s or mitmweb -s."""
    from ..config.paths import addon_script

    click.echo(addon_script())


@main.command()
@click.option("--yes", is_flag=True, help="Do not ask.")
@click.option("--undo", is_flag=True, help="Restore the files that setup changed.")
@click.option("--with-servers", is_flag=True, help="Add Context7, Exa and Grep.app too.")
def setup(yes: bool, undo: bool, with_servers: bool) -> None:
    """Propose chains, and offer documentation servers."""
    from .setup import dialogue

    dialogue.undo() if undo else dialogue.run(yes=yes, with_servers=with_servers)


@main.command()
def doctor() -> None:
    """Find what is wrong, and say the fix."""
    from .doctor import run

    raise SystemExit(run())


@main.command()
@click.option("--shell", type=click.Choice(["bash", "zsh", "fish", "powershell"]))
def env(shell: str | None) -> None:
    """Print the variables that send a shell's programs through the running gate."""
    from .running import env

    env(shell)


@main.command()
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def panel(no_browser: bool) -> None:
    """Open the panel, which shows all of this home's gates."""
    from .running import panel

    panel(opens_browser=not no_browser)


@main.command()
@click.option(
    "--by",
    type=click.Choice(["day", "model", "chain", "agent", "session"]),
    multiple=True,
    default=["day", "model"],
    show_default=True,
    help="May be repeated. A session counts with its subagents.",
)
@click.option("--days", type=click.IntRange(1, 36_500), default=7, show_default=True)
@click.option("--all", "all_time", is_flag=True, help="The whole ledger.")
@_as_json
def stats(by: tuple[Any, ...], days: int, all_time: bool, as_json: bool) -> None:
    """Cost, cache hits, errors, latency and Raven's saving."""
    from .reports import stats

    stats(list(by), None if all_time else days, as_json=as_json)


@main.command()
@click.option("-n", "count", type=click.IntRange(0, 200), default=10, help="Earlier rows to show.")
@click.option("--follow/--no-follow", default=True, help="Whether to wait for more.")
@_as_json
def tail(count: int, follow: bool, as_json: bool) -> None:
    """Show each attempt as it ends."""
    from .reports import tail

    tail(count, follow=follow, as_json=as_json)


@main.command()
@click.argument("name", metavar="ID")
@_as_json
def show(name: str, as_json: bool) -> None:
    """Show a request or a session: each attempt, and why it moved on."""
    from .reports import show

    show(name, as_json=as_json)
