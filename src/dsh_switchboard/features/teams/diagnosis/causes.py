"""Causes: the reasons for which a member or a task is, or is not, moving.

`docs/reference/teams.md` explains each code to users.
"""

from dataclasses import dataclass
from typing import Literal

Code = Literal[
    "working",
    "starting",
    "waiting",
    "queued",
    "offered",
    "dependency",
    "dependency-failed",
    "paused",
    "approval",
    "question",  # A run's agent waits for the person's answer.
    "budget",
    "turn-error",
    "cut-off",  # A crash or an exit of dsh has ended the member's turn.
    "stopped",
    "idle",
    "deadlock",
    "offline",
    "unreachable",
    "unclaimed",  # No member is left to whom the task could be offered.
    "no-member",  # The task's assignee is not in the team.
    "captain",  # The task is ready, and is the captain's own to do.
    "outage",
    "no-captain",
    "checking",
    "in-review",
    "merging",
]
HOLDER_STALLED: tuple[Code, ...] = ("turn-error", "cut-off", "stopped", "idle")
"""The codes under which a task's holder has stopped working, so that a retry of the task helps."""
MOVING: tuple[Code, ...] = (
    "working",
    "starting",
    "waiting",
    "queued",
    "offered",
    "dependency",
    "checking",
    "in-review",
    "merging",
)
"""The codes under which the work goes on with nobody's help."""

TeamState = Literal["running", "waiting", "outage", "offline", "finished", "ended"]


@dataclass(frozen=True)
class Cause:
    code: Code
    text: str
    """The cause in words, as part of a sentence."""
    since: int = 0
    """The time at which this became so, where that is known."""
    stuck: bool = False
    """Whether this is a stall in spite of a code in `MOVING`, as when a merge keeps failing."""

    @property
    def is_moving(self) -> bool:
        return self.code in MOVING and not self.stuck

    @property
    def key(self) -> str:
        """A value that stays the same for as long as one stall lasts."""
        return f"{self.code}:{self.since}"
