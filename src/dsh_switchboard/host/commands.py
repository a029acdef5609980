"""Running a program as dsh's shell does: in its sandbox, and with no secrets in its environment."""

from typing import Protocol

from dsh_switchboard.host.wire import Data


class Command(Data):
    argv: list[str]
    cwd: str
    root: str | None
    """The one directory that it may write, besides a temp directory. With None, nothing."""
    readable: list[str] = []
    """Paths that it needs, and that `hidden` or its own temp directory could otherwise hide."""
    hidden: list[str] = []
    """Directories that it cannot see, except for `root`, `cwd` and `readable` inside them."""
    confined: bool = True
    env: dict[str, str | None] = {}
    input: str | None = None
    seconds: int
    kept_bytes: int
    """How much of the end of each stream is kept."""


class Outcome(Data):
    exit_code: int | None = None
    """None if it was killed."""
    stdout: str
    stderr: str
    cut: bool = False
    timed_out: bool = False


class Commands(Protocol):
    async def can_confine(self) -> bool: ...

    async def run(self, command: Command) -> Outcome:
        """Whatever it started is ended with it, also if the call is cancelled."""
