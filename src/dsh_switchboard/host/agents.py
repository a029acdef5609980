"""What Python may ask of dsh about agents: their rights, and starting and stopping them."""

import re
import sys
from pathlib import Path
from typing import Literal, Protocol, Self
from unicodedata import normalize

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.commands import Command
from dsh_switchboard.host.models import Route
from dsh_switchboard.host.wire import Data, has_effect, open_to

Sandbox = Literal["read-only", "workspace-write", "danger-full-access"]


class Rights(Data):
    """What an agent may use: a model, the tools of a preset, and a sandbox."""

    route: Route
    preset: str | None = None
    """The name of the set of dsh plugins, and so of tools, that it runs with."""
    sandbox: Sandbox


class Confinement(Data):
    """A narrower sandbox for a new agent and all its subagents, which survives restarts."""

    root: str
    """The folder that it may write, besides a temp directory, unless it is read-only."""
    writable: list[str] = []
    """Further folders that its commands may write, with a temp directory, even if it is read-only.

    One that is reached through a link is left out.
    """
    directory: str
    """The directory in which it starts each time that it is loaded."""
    readable: list[str]
    """Paths that it may read, even inside a `hidden` directory."""
    hidden: list[str] = []
    """Directories that neither its shell nor its file tools see, except `root` and `readable`."""
    env: dict[str, str | None] = {}
    """The environment variables to set in its shell. A value of None removes one."""


def _folded(path: Path | str) -> Path:
    """Return a path fit for comparing. The file systems of macOS and Windows ignore case."""
    return Path(path if sys.platform == "linux" else normalize("NFC", str(path)).casefold())


class View(Data):
    """What a session's sandbox lets it see, for our own tools that read files on its behalf."""

    root: str | None = None
    """The directory that it is confined to, if that is not its workspace."""
    hidden: dict[str, bool] = {}
    """Paths, each with whether it is hidden. The longest one that contains a file decides."""
    protected: list[str] = []
    """Paths that it may not write, even inside its workspace."""

    @classmethod
    def without(cls, *directories: Path) -> Self:
        """Make a view that hides only these directories, without asking dsh's sandbox."""
        return cls(hidden={str(each.resolve()): True for each in directories})

    def protects(self, real: Path) -> bool:
        """Say whether a path, with its links already resolved, is kept from being written."""
        return any(_folded(real).is_relative_to(_folded(each)) for each in self.protected)

    def hides(self, real: Path) -> bool:
        """Say whether a path, with its links already resolved, is hidden."""
        if re.match(r"/proc/\d+(/|$)", str(real)):  # A process's environment holds keys.
            return True
        containing = [each for each in self.hidden if _folded(real).is_relative_to(_folded(each))]
        return bool(containing) and self.hidden[max(containing, key=len)]


class Enclosure(Data):
    """The sandbox that a command would run in, for a program that starts its commands itself."""

    argv: list[str]
    """The command line that runs the command in the sandbox."""
    access: dict[str, Literal["hidden", "read", "write"]]
    """What may be done at each path. The longest one that contains a file decides."""
    environment: dict[str, str]
    """The variables of a session's shell, before dsh has removed those that hold secrets."""


class Toolset(Data):
    """The few tools of a top-level session that works with nobody watching. It survives restarts.

    Such a session never waits on a dialog: a request for wider access is refused at once.
    """

    allowed: list[str]
    """The only tools that its requests offer. A name that this dsh lacks is ignored."""
    ending: list[str]
    """The tools of ours whose success ends the turn, unless mail has come meanwhile."""


ENDS_TURN = "endsTurn"
"""The key of a receipt that, if it is true, ends the turn of an agent that has no `Toolset`.

The agent goes on all the same if a message waits for its next step, or if it has made other calls
in the same step, whose results it has yet to see.
"""


class NewAgent(Data):
    """An agent that is to be started."""

    id: SessionId
    label: str
    """The title of its session."""
    prompt: str
    instructions: str = ""
    """The text that ends its system prompt, after the repository's own instructions.

    Agents that have the same text share it in the provider's cache. In dsh, only a top-level
    session with a `Toolset` can have any.
    """
    rights: Rights
    reports: bool = False
    """Whether its prompt also tells it to report to its parent."""
    waits: bool = False
    """Whether it makes no model request until mail comes, and then reads the prompt with that."""
    history_of: SessionId | None = None
    """An earlier session whose conversation it starts with, if dsh still has that."""
    confinement: Confinement | None = None
    tools: Toolset | None = None
    """With None, it has all the tools of its preset. Only a top-level session can have fewer."""


class Agents(Protocol):
    async def rights(self, session_id: SessionId) -> Rights:
        """Return a loaded session's rights. The model is that of its last request."""

    async def is_planning(self, session_id: SessionId) -> bool:
        """Return whether a loaded session is in plan mode, or is about to be."""

    async def presets(self) -> dict[str, list[str] | None]:
        """Return the plugins that each preset enables, or None where dsh cannot read them."""

    @open_to("any-process")
    async def preset_of(self, session_id: SessionId) -> str | None:
        """Return a session's preset, without loading the session."""

    @has_effect
    async def switch_preset(self, session_id: SessionId, preset: str) -> str | None:
        """Change a session's preset lastingly, from its next step. Return its preset afterwards."""

    @has_effect
    async def spawn(self, parent_id: SessionId, child: NewAgent, extra_depth: int) -> str:
        """Start a subagent, and return its prompt's id.

        dsh grants whatever rights `child` names, so the caller must have checked them. dsh limits
        how deeply subagents nest, and this one may go `extra_depth` levels deeper.
        """

    @has_effect
    async def stop(self, parent_id: SessionId, children: list[SessionId]) -> None:
        """Cancel and unload these subagents and all that they started."""

    @has_effect
    async def create(self, agent: NewAgent, directory: str) -> None:
        """Create a top-level session with an agent's preset, sandbox and tools, and no prompt."""

    @has_effect
    async def unload(self, sessions: list[SessionId]) -> list[SessionId]:
        """Unload the top-level sessions that have a `Toolset`, and return those that have none."""

    @has_effect
    async def interrupt(self, sessions: list[SessionId]) -> None:
        """End the turns, subagents and background jobs of top-level sessions."""

    async def allow_writing(self, team: str, roots: dict[SessionId, str]) -> None:
        """Replace the extra directory that each of a team's sessions and its subagents may write.

        The permission holds only in a `workspace-write` sandbox, and ends when dsh exits.
        """

    async def hide(self, team: str, directories: list[str]) -> None:
        """Replace the directories that a team hides in every sandbox, until dsh exits."""

    async def view(self, session_id: SessionId) -> View:
        """Return what a loaded session may see now."""

    async def enclose(self, command: Command, read_only: list[str]) -> Enclosure:
        """Return a command's sandbox, and run nothing. It cannot write the paths in `read_only`."""

    async def confine(self, session_id: SessionId, command: list[str]) -> list[str]:
        """Return the command line that runs `command` in dsh's read-only sandbox."""
