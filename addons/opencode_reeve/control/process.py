"""The process of a command's gate."""

import asyncio
import logging
import signal
import sys
from pathlib import Path

from ..config.jsonc import ConfigError
from ..config.terminal import printable
from ..launch.start_arguments import (
    DOES_NOT_START,
    READY,
    StartArguments,
    socket_named,
    when_command_ends,
)
from .server import gate_for_shell, serving

logger = logging.getLogger(__spec__.name)


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


async def _serve(arguments: StartArguments) -> None:
    ended, loop = asyncio.Event(), asyncio.get_running_loop()
    when_command_ends(lambda: loop.call_soon_threadsafe(ended.set))
    signal.signal(signal.SIGTERM, lambda number, frame: loop.call_soon_threadsafe(ended.set))
    listener = socket_named(arguments.listener)
    gate = await gate_for_shell(Path(arguments.home), arguments.command)
    async with serving(listener, gate, arguments.key):
        logger.info("%s for `%s` in %s", READY, arguments.command, Path.cwd())
        for warning in gate.config.warnings:
            logger.warning("Reeve: %s", warning)
        await ended.wait()


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Printable("[%(asctime)s %(process)d] %(message)s"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger(__spec__.name.partition(".")[0]).setLevel(logging.INFO)
    try:
        # Windows' usual loop cannot take up a socket that an earlier gate has used.
        asyncio.run(_serve(StartArguments.receive()), loop_factory=asyncio.SelectorEventLoop)
    except ConfigError as error:
        sys.exit(f"{DOES_NOT_START}{error}")


if __name__ == "__main__":
    main()
