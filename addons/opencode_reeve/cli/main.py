"""The `reeve` command. Each subcommand imports what it needs, so that `--help` is quick."""

import click


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="opencode-reeve")
def main() -> None:
    """Reeve: a gate between opencode and its model providers."""


@main.command()
@click.option("--serve", is_flag=True, help="Stay up afterwards, to try your own requests.")
def demo(serve: bool) -> None:
    """Show a fallback, a redirect and the ledger. Needs no key and no network."""
    from .demo.story import play  # noqa: PLC0415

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
    from .raven import run  # noqa: PLC0415

    run(list(words), with_servers=with_servers)
