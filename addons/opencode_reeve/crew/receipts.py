"""What a subagent really did, by its traffic."""

import re
from pathlib import Path

from ..dialects import ToolUse
from ..opencode import work_tools
from ..opencode.search_tools import SHELL_TOOLS
from ..state.subagents import ShellCommand, Task, Work

_MOST_KEPT = 200
_MOST_SHOWN = 20
_WIDTH = 200
_KEPT_WIDTH = 1000
_REPEATS = 5
_REPEAT_WINDOW = 30


def work_in(uses: list[ToolUse], session: str) -> Work:
    work = Work()
    for use in uses:
        name = use.name.lower()
        if name in work_tools.EDIT_TOOLS and (call := use.call):
            work.files += work_tools.edited_files(call, use.result or "")
        elif name in SHELL_TOOLS and (call := use.call):
            text, result = str(call.arguments.get("command")), use.result or ""
            ending = work_tools.ending_of(call, result)
            last_line = work_tools.last_line(result)[:_WIDTH]
            work.commands.append(ShellCommand(text[:_KEPT_WIDTH], ending, last_line, session))
    return work


def add_to(work: Work, more: Work) -> None:
    commands = work.commands + more.commands
    work.files = list(dict.fromkeys(work.files + more.files))
    work.commands = commands[-_MOST_KEPT:]
    work.commands_left_out += more.commands_left_out + len(commands) - len(work.commands)


def repeated_tool(uses: list[ToolUse], new_results: list[ToolUse]) -> str | None:
    """The tool of a new call that has lately been made many times, to the same result."""
    recent = uses[-_REPEAT_WINDOW:]
    for use in new_results[-_REPEAT_WINDOW:]:
        arguments = use.holder.get(use.arguments_key)
        alike = [other for other in recent if other.holder.get(other.arguments_key) == arguments]
        same = ((other.name, other.result) == (use.name, use.result) for other in alike)
        if len(alike) >= _REPEATS and sum(same) >= _REPEATS:
            return use.name
    return None


def add_stored_exits(work: Work, database: Path) -> None:
    """v1 tells its models no exit status, but keeps it. Reads the disk."""
    open_ended = [command for command in work.commands if command.ending is None]
    stored: dict[tuple[str, str], list[int | None]] = {}
    for session in {command.session for command in open_ended}:
        for text, status in work_tools.stored_exits(session, database):
            stored.setdefault((session, text[:_KEPT_WIDTH]), []).append(status)
    for command in reversed(open_ended):  # a resumed session also holds its earlier work
        statuses = stored.get((command.session, command.text))
        status = statuses.pop() if statuses else None
        command.ending = "exit status unknown" if status is None else f"exit {status}"


def receipt(task: Task, work: Work) -> str:
    files = list(map(_one_line, work.files[:_MOST_SHOWN]))
    files += [f"and {len(work.files) - _MOST_SHOWN} more"] * (len(work.files) > _MOST_SHOWN)
    commands = work.commands[-_MOST_SHOWN:]
    total = len(work.commands) + work.commands_left_out
    shown = f"{total}, the last {len(commands)} shown" if total > len(commands) else total or "none"
    lines = [
        f"Files edited, the shell aside: {', '.join(files) or 'none'}",
        f"Commands run: {shown}",
    ]
    for command in commands:
        last_line = f"; last line: {_one_line(command.last_line)}" if command.last_line else ""
        lines.append(f"- {_one_line(command.text)} -> {command.ending}{last_line}")
    if task.repeating:
        lines.append(
            f"It repeated one {_one_line(task.repeating)} call many times, to the same result."
        )
    tokens = task.tokens.prompt + task.tokens.output
    cost = "unpriced" if task.cost_usd is None else f"${task.cost_usd:.4f}"
    lines.append(f"Cost: {cost}, {tokens} tokens")
    return "\n".join(['<receipt from="Reeve">', *lines, "</receipt>"])


def escape_receipt_tags(text: str) -> str:
    """A subagent cannot write a receipt of its own."""
    return re.sub(r"<(?=/?\s*receipt)", "&lt;", text, flags=re.IGNORECASE)


def _one_line(text: str) -> str:
    flat = escape_receipt_tags(" ".join(text.split()))
    return flat if len(flat) <= _WIDTH else f"{flat[: _WIDTH // 2]} ... {flat[-_WIDTH // 2 :]}"
