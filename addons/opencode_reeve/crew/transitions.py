"""Every way in which a subagent can end. Any new request from it makes it `running` again."""

from typing import NamedTuple

from ..state.subagents import State, Task

# Reasons that other programs read.
WALL_CLOCK = "wall_clock_timeout"
NO_RESULT = "stopped_without_terminal_result"
MISSING = "child_session_missing"
REASONS_IN_WORDS = {
    WALL_CLOCK: "it ran past limits.wall_clock_seconds",
    NO_RESULT: "it ended without an answer",
    MISSING: "its session was not heard from again",
}


class Transition(NamedTuple):
    """It applies only in the states `before`, and is ignored in any other."""

    before: tuple[State, ...]
    after: State
    source: str  # the task's `terminalSource`
    reason: str | None = None  # unless a better one is given


_RUNNING: tuple[State, ...] = ("running",)
# What its parent is told outweighs what Reeve concluded from silence or from one response.
_OR_PRESUMED: tuple[State, ...] = (*_RUNNING, "reconciled")
_OR_ANSWERED: tuple[State, ...] = (*_OR_PRESUMED, "completed")
_UNLESS_STOPPED: tuple[State, ...] = (*_OR_ANSWERED, "error", "cancelled")

ANSWERED = Transition(_RUNNING, "completed", "traffic")
GAVE_NO_ANSWER = Transition(_RUNNING, "stopped", "traffic", NO_RESULT)
FAILED = Transition(_RUNNING, "error", "traffic")
HUNG_UP = Transition(_RUNNING, "cancelled", "traffic", "opencode hung up")
REFUSED = Transition(_RUNNING, "error", "limit")
TIMED_OUT = Transition(_RUNNING, "error", "limit", WALL_CLOCK)
OPENCODE_EXITED = Transition(_RUNNING, "stopped", "process", "opencode has exited")
GATE_STOPPED = Transition(_RUNNING, "stopped", "process", "Reeve's gate was stopped")
WENT_SILENT = Transition(_RUNNING, "reconciled", "silence", MISSING)
PARENT_WENT_ON = Transition(_RUNNING, "reconciled", "parent", MISSING)
REPORTED_ANSWER = Transition(_OR_PRESUMED, "completed", "parent")
REPORTED_CANCELLED = Transition(_OR_PRESUMED, "cancelled", "parent", "interrupted")
REPORTED_NOTHING = Transition(_OR_ANSWERED, "stopped", "parent", NO_RESULT)
REPORTED_ERROR = Transition(_OR_ANSWERED, "error", "parent", "opencode reported an error")
TASK_COMPLETED = Transition(_UNLESS_STOPPED, "completed", "task server")
TASK_FAILED = Transition(_UNLESS_STOPPED, "error", "task server")
TASK_CANCELLED = Transition(_UNLESS_STOPPED, "cancelled", "task server")


def cause_of(task: Task) -> str:
    return REASONS_IN_WORDS.get(task.reason or "", task.reason) or task.state
