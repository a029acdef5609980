"""The host's facet for running a program as dsh's shell does: in the sandbox, with no secrets."""

from typing import Protocol

from dsh_switchboard.host.wire import Data


class Command(Data):
    """A program to run, and the limits to run it under."""

    argv: list[str]
    cwd: str
    root: str | None
    """The directory that the program may write, besides a temp directory. None allows none."""
    writable: list[str] = []
    """Further directories that it may write. One that is reached through a link is left out."""
    readable: list[str] = []
    """Paths that stay visible, even inside a `hidden` directory or the machine's temp directory."""
    hidden: list[str] = []
    """Directories that the program cannot see, except for `root`, `cwd` and `readable` in them."""
    confined: bool = True
    """Whether the program runs in the sandbox."""
    may_share_sandbox: bool = False
    """Whether it may run in the sandbox of an earlier command that had the same limits."""

    env: dict[str, str | None] = {}
    """Changes to the environment. None removes a variable."""
    input: str | None = None
    seconds: int
    """The time after which the program is killed."""
    kept_bytes: int
    """How many bytes are kept from the end of each output stream."""


class Outcome(Data):
    """How a program ended, and what it printed."""

    exit_code: int | None = None
    """The exit code, or None if the program was killed."""
    stdout: str
    stderr: str
    cut: bool = False
    """Whether the start of `stdout` was dropped to fit `kept_bytes`."""
    timed_out: bool = False


class Commands(Protocol):
    async def can_confine(self) -> bool:
        """Return whether dsh has a working sandbox on this machine."""

    async def run(self, command: Command) -> Outcome:
        """Run a program to its end, and then kill whatever it started.

        Cancelling the call kills them all too.
        """
