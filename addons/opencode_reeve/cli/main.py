"""The `reeve` command. Each subcommand imports what it needs, so that `--help` is quick."""

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="opencode-reeve")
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
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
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
