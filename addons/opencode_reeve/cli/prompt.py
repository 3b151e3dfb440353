"""Lets `reeve run "a prompt"` stand for `reeve run run "a prompt"`.

opencode would take the text for a folder. A prompt costs money, so doubtful text is refused.
"""

import os
import re

import click

# Any other option is assumed to take a value, so that a value is never sent as the prompt.
_FLAGS = "-c --continue --fork --auto --pure --print-logs --thinking --standalone"
_COMMAND = re.compile(r"(api|attach|auth|db|github|mcp|models|plugin|providers|service|session) ")
_PATH = re.compile(r"[~.]|\S*[/\\]")


def with_run_command(arguments: list[str]) -> list[str]:
    """opencode's arguments, with `run` added if all that they hold is a prompt and options."""
    positions = _positional(arguments)
    if len(positions) != 1 or any(word.split("=")[0] in ("--", "--prompt") for word in arguments):
        return arguments
    text = arguments[at := positions[0]]
    if len(text.split()) < 2 or os.path.exists(text):  # noqa: PTH110 - Path raises on long text
        return arguments
    if len(text.split()) == 2 or _COMMAND.match(text) or _PATH.match(text) or _is_near_folder(text):
        raise click.ClickException(
            "That could be a mistyped folder or command, so it was not sent to a model. "
            'If it is a prompt, use `reeve run run "PROMPT"`.'
        )
    # The prompt goes first, because v1's --file takes all the words that follow it.
    return ["run", text, *arguments[:at], *arguments[at + 1 :]]


def _positional(arguments: list[str]) -> list[int]:
    positions, is_value = [], False
    for at, word in enumerate(arguments):
        if not (is_value or word.startswith("-")):
            positions.append(at)
        is_value = word.startswith("-") and "=" not in word and word not in _FLAGS.split()
    return positions


def _is_near_folder(text: str) -> bool:
    from difflib import get_close_matches  # noqa: PLC0415 - most starts do not need it

    folders = [entry.name.lower() for entry in os.scandir() if entry.is_dir()]
    return bool(get_close_matches(re.split(r"[/\\]", text)[0].lower(), folders, cutoff=0.8))
