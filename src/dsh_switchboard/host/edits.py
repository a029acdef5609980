"""Refusing edits to files that a domain owns, and noticing shell commands that change them."""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data


class Claim(Data):
    owner: SessionId
    patterns: list[tuple[str, bool]]
    """Regular expressions. The first that matches says whether the file is owned."""
    refusal: str
    """Follows the file's name."""


class Root(Data):
    path: str
    project: str
    ignores_case: bool


class Rules(Data):
    roots: list[Root] = []
    """The first that holds a file decides its project."""
    claims: dict[str, list[Claim]] = {}
    """By project. The first that owns a file decides."""
    exempt: str = ""
    """The start of paths that nobody owns."""


class ShellRun(Data):
    """A command that has just ended, in a checkout where others own files."""

    lineage: list[SessionId]
    root: Root
    command: str
    began_at: float
    """In milliseconds, by this machine's clock."""
    edited: list[str] = []
    """The owned files that this host's edit tools wrote meanwhile."""
    written: list[str] = []
    """Those that they wrote since the last report, so that a new one is known if it is deleted."""
    alongside: list[SessionId] = []
    """The lineages of the sessions whose commands ran in this host meanwhile."""


class Edits(Protocol):
    async def apply(self, rules: Rules) -> None:
        """The host keeps these until the next, so that no edit waits on Python."""
