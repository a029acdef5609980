"""What sessions may do (presets and sandboxes), and starting and stopping subagents."""

import re
import sys
from pathlib import Path
from typing import Literal, Protocol, Self
from unicodedata import normalize

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.models import Route
from dsh_switchboard.host.wire import Data, has_effect, open_to

Sandbox = Literal["read-only", "workspace-write", "danger-full-access"]


class Rights(Data):
    route: Route
    preset: str | None = None
    sandbox: Sandbox


class Confinement(Data):
    """Narrows the sandbox of a child and of all its descendants, for good."""

    root: str
    directory: str
    """Where it starts each time that it is loaded."""
    readable: list[str]
    hidden: list[str] = []
    """Directories that neither its shell nor its file tools see, except `root` and `readable`."""
    env: dict[str, str | None] = {}
    """Variables of its shell. None removes one."""


def _folded(path: Path | str) -> Path:
    """The usual file systems of macOS and Windows ignore letter case."""
    return Path(path if sys.platform == "linux" else normalize("NFC", str(path)).casefold())


class View(Data):
    """What a session's sandbox lets it see, for our own tools that read files on its behalf."""

    root: str | None = None
    """The directory that it is confined to, if that is not its workspace."""
    hidden: dict[str, bool] = {}
    """Whether each of these paths is hidden. The longest that holds a file decides for it."""
    protected: list[str] = []
    """Paths that it may not write, even inside its workspace."""

    @classmethod
    def without(cls, *directories: Path) -> Self:
        """Make the view of a caller that has no sandbox of dsh's to ask about."""
        return cls(hidden={str(each.resolve()): True for each in directories})

    def protects(self, real: Path) -> bool:
        """Say whether a path, with its links already resolved, is kept from being written."""
        return any(_folded(real).is_relative_to(_folded(each)) for each in self.protected)

    def hides(self, real: Path) -> bool:
        """Say whether a path, with its links already resolved, is hidden."""
        if re.match(r"/proc/\d+(/|$)", str(real)):  # A process's environment holds keys.
            return True
        holders = [each for each in self.hidden if _folded(real).is_relative_to(_folded(each))]
        return bool(holders) and self.hidden[max(holders, key=len)]


class Child(Data):
    id: SessionId
    label: str
    prompt: str
    rights: Rights
    reports: bool = False
    """Its prompt also tells it to report to its parent."""
    waits: bool = False
    """It makes no request until a message comes, and then reads the prompt with that."""
    history_of: SessionId | None = None
    """It starts with that session's history, if the host still has it."""
    confinement: Confinement | None = None


class Agents(Protocol):
    async def rights(self, session_id: SessionId) -> Rights:
        """What a loaded session has now. The route is that of its last request."""

    async def is_planning(self, session_id: SessionId) -> bool:
        """Whether a loaded session is in plan mode, or is about to be."""

    async def presets(self) -> dict[str, list[str] | None]:
        """Each preset's enabled rows, or None where the host cannot read them."""

    @open_to("any-process")
    async def preset_of(self, session_id: SessionId) -> str | None:
        """Read without waking the session."""

    @has_effect
    async def switch_preset(self, session_id: SessionId, preset: str) -> str | None:
        """Switch lastingly, from the next step, and read the preset back."""

    @has_effect
    async def spawn(self, parent_id: SessionId, child: Child, extra_depth: int) -> str:
        """Start a subagent, and return its prompt's id. The host checks none of the rights.

        It may be nested `extra_depth` levels below the host's own limit.
        """

    @has_effect
    async def stop(self, parent_id: SessionId, children: list[SessionId]) -> None:
        """Cancel and unload these children and all that they started."""

    async def allow_writing(self, team: str, roots: dict[SessionId, str]) -> None:
        """Replace the extra directory that each of a team's sessions and its subagents may write.

        It holds only under workspace-write, and dsh forgets it when it exits.
        """

    async def view(self, session_id: SessionId) -> View:
        """What a loaded session may see now."""

    async def confine(self, session_id: SessionId, command: list[str]) -> list[str]:
        """The command line that runs `command` in dsh's read-only sandbox."""
