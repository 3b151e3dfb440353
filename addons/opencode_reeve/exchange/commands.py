"""Commands that the user types into opencode, and that Reeve answers with no model."""

import asyncio

from ..dialects import Answer, Played
from ..opencode.caller import Caller
from ..raven.command import Command, CommandError, words_in
from .gate import Gate
from .setup import Setup


async def answer_command(gate: Gate, setup: Setup, caller: Caller) -> Played | None:
    words = words_in(caller.typed)
    # A task of `reeve mcp` has no parent either, but its prompt is another assistant's.
    if words is None or gate.children.known(caller.session or ""):
        return None
    if caller.kind == "title":
        return Played(Answer("Raven's settings"), "raven", "a command's title")
    command = Command(setup.raven, setup.chains, gate.ledger.path, caller.session)
    try:
        text = await asyncio.to_thread(command.run, words)
    except CommandError as error:
        text = str(error)
    await gate.read_files()
    return Played(
        Answer(f"```text\n{text}\n```" if "\n" in text else text), "raven", "a command", True
    )
