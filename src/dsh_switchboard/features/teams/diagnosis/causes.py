"""The reasons for which a member or a task is, or is not, moving."""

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
    "budget",
    "turn-error",
    "cut-off",
    "stopped",
    "idle",
    "deadlock",
    "offline",
    "unreachable",
    "unclaimed",
    "no-member",
    "captain",
    "outage",
    "no-captain",
    "checking",
    "in-review",
    "merging",
]
HOLDER_STALLED: tuple[Code, ...] = ("turn-error", "cut-off", "stopped", "idle")
"""Nothing happens until the holder is told again, which the person's retry does."""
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

TeamState = Literal["running", "waiting", "outage", "offline", "finished", "ended"]


@dataclass(frozen=True)
class Cause:
    code: Code
    text: str
    since: int = 0
    stuck: bool = False
    """It is a stall, though its code is that of something on its way."""

    @property
    def is_moving(self) -> bool:
        return self.code in MOVING and not self.stuck

    @property
    def key(self) -> str:
        """The same for as long as it is the same stall."""
        return f"{self.code}:{self.since}"
