"""Commands that the user types into opencode, and that Reeve answers with no model."""

import asyncio

from ..app.config import Config
from ..app.gate import Gate
from ..dialects import Answer, SyntheticResponse
from ..opencode.caller import Caller
from ..raven.command import CommandError, RavenCommand, words_in


async def answer_command(gate: Gate, config: Config, caller: Caller) -> SyntheticResponse | None:
    words = words_in(caller.typed)
    # A task of `reeve mcp` has no parent either, but its prompt is another assistant's.
    if words is None or gate.subagents.known(caller.session or ""):
        return None
    if caller.kind == "title":
        return SyntheticResponse(Answer("Raven's settings"), "raven", "a command's title")
    command = RavenCommand(config.raven, config.chains, gate.ledger.path, caller.session)
    try:
        text = await asyncio.to_thread(command.run, words)
    except CommandError as error:
        text = str(error)
    await gate.read_files()
    return SyntheticResponse(
        Answer(f"```text\n{text}\n```" if "\n" in text else text), "raven", "a command", True
    )
