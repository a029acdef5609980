"""The host's facet that guards the files which a domain owns.

Python pushes the rules, and the shim refuses other sessions' edits to those files. A shell command
cannot be checked beforehand, so the shim reports each one afterwards as a `ShellRun`.
"""

from typing import Protocol

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.wire import Data


class Claim(Data):
    """The files that one domain owns."""

    owner: SessionId
    patterns: list[tuple[str, bool]]
    """Regular expressions for a file's path from its root, each with whether a match is owned.

    The first expression that matches decides.
    """
    refusal: str
    """The end of the sentence that refuses an edit. The shim puts the file's name before it."""


class Root(Data):
    """A directory that is the top of a project's files, such as a checkout."""

    path: str
    project: str
    ignores_case: bool


class Rules(Data):
    """Who owns which files on this machine."""

    roots: list[Root] = []
    """The projects' directories. A file belongs to the first one that contains it."""
    claims: dict[str, list[Claim]] = {}
    """Each project's claims. A file belongs to the first one that owns it."""
    exempt: str = ""
    """A prefix of paths, relative to a root, under which no file is owned."""


class ShellRun(Data):
    """A shell command that has just ended, in a checkout where another session owns files."""

    lineage: list[SessionId]
    """The session that ran the command, followed by its ancestors."""
    root: Root
    command: str
    began_at: float
    """When the command began, in milliseconds by this machine's clock."""
    edited: list[str] = []
    """The owned files that this dsh's edit tools wrote while the command ran."""
    written: list[str] = []
    """The owned files that the edit tools wrote since the last report.

    Without this, Python could not notice a command deleting a file that was only just created.
    """
    alongside: list[SessionId] = []
    """The sessions whose commands ran in this dsh at the same time, and their ancestors."""


class Edits(Protocol):
    async def apply(self, rules: Rules) -> None:
        """Replace the rules. The shim applies them by itself, so that no edit waits on Python."""
