"""The sandbox of a client's shells and file tools, which has the same rules as a dsh member's.

The client itself runs outside it, since it needs its login. So each protocol must also keep its
client from loading hooks, MCP servers and settings out of the repository.
"""

import os
import shutil
import tempfile
import uuid
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio import to_thread

from dsh_switchboard.core import agents, credentials, leftovers, protections
from dsh_switchboard.host.agents import Confinement, Enclosure, View
from dsh_switchboard.host.commands import Command
from dsh_switchboard.host.facets import Host
from dsh_switchboard.services.workspaces.surroundings import SECRET_NAME

_GIT_SETTINGS = (".git/hooks", ".git/config")
_IGNORE_ALL = "# Switchboard keeps this name from being written while an agent works.\n*\n"

_placeholders_in_use: Counter[Path] = Counter()
"""How many turns need each placeholder. The members of a team may share one checkout."""


@dataclass(frozen=True)
class Sandbox:
    directory: Path
    """The directory in which the agent works."""
    temp: Path
    """The agent's temp directory, which lasts for one turn."""
    enclosure: Enclosure
    """The rules, and the command line to which a shell's script is added."""
    environment: dict[str, str]
    """All the variables of a shell."""

    def access_at(self, real: Path) -> str:
        rules = self.enclosure.access
        containing = [each for each in rules if real.is_relative_to(each)]
        return rules[max(containing, key=len)] if containing else "read"

    @property
    def view(self) -> View:
        rules = self.enclosure.access
        return View(hidden={path: access == "hidden" for path, access in rules.items()})

    def may_read(self, path: Path) -> bool:
        return is_plain(path) and not self.view.hides(Path(os.path.realpath(path)))

    def may_write(self, path: Path) -> bool:
        real = Path(os.path.realpath(path))
        is_a_setting = any(part.lower() in (*agents.SETTINGS, ".git") for part in self._below(real))
        return self.may_read(path) and self.access_at(real) == "write" and not is_a_setting

    def _below(self, real: Path) -> tuple[str, ...]:
        """Return the part of a path that lies below the outermost writable directory."""
        writable = [each for each in real.parents if self.access_at(each) == "write"]
        return real.relative_to(writable[-1]).parts if writable else ()


def is_plain(path: Path) -> bool:
    """Return whether a path means the same file to the client as it does to this process."""
    if not path.is_absolute() or ".." in path.parts or str(path) != str(path).strip():
        return False
    steps = (path, *protections.links_to([path]))
    return not any(each.is_relative_to(top) for each in steps for top in ("/proc", "/dev"))


@contextmanager
def _removed_if_new(path: Path) -> Iterator[None]:
    """Remove a file afterwards, for whose name git would not accept a placeholder."""
    was_there = os.path.lexists(path)
    try:
        yield
    finally:
        if not was_there:
            with suppress(OSError):
                path.unlink()


@contextmanager
def _placeholder(path: Path) -> Iterator[None]:
    """Have a folder that git ignores at a free path. A sandbox can protect only what exists."""
    marker = path / ".gitignore"
    with suppress(OSError):
        path.mkdir()
        with marker.open("x", encoding="utf-8") as file:
            file.write(_IGNORE_ALL)
    _placeholders_in_use[path] += 1
    try:
        yield
    finally:
        _placeholders_in_use[path] -= 1
        if not _placeholders_in_use[path]:
            del _placeholders_in_use[path]
            with suppress(OSError, ValueError):
                is_ours = marker.is_file() and marker.read_text(encoding="utf-8") == _IGNORE_ALL
                if is_ours and not path.is_symlink():
                    marker.unlink()
                    path.rmdir()


def _shell_environment(
    inherited: dict[str, str], confinement: Confinement, own: dict[str, str]
) -> dict[str, str]:
    kept = {name: value for name, value in inherited.items() if not SECRET_NAME.search(name)}
    changes = confinement.env | dict.fromkeys(credentials.token_variables()) | own
    return {name: value for name, value in (kept | changes).items() if value is not None}


@asynccontextmanager
async def opened(
    host: Host, confinement: Confinement, client: Path, *, may_edit: bool, mark: str
) -> AsyncIterator[Sandbox]:
    """Make the sandbox for one turn.

    `client` is the client's installation, which stays visible. Its shells carry `mark`, by which
    they are ended.
    """
    directory = Path(confinement.directory)
    # dsh's file tools may write the machine's temp directory, except under a name of this form.
    temp = Path(tempfile.gettempdir()).resolve() / f"dsh-client-{uuid.uuid4().hex[:6]}"
    temp.mkdir(mode=0o700)
    levels = [it for it in (directory, *directory.parents) if it.is_relative_to(confinement.root)]
    tops = {directory, *(each for each in levels if (each / ".git").exists())} if may_edit else ()
    settings = [top / name for top in tops for name in agents.SETTINGS]
    try:
        with ExitStack() as placeholders:
            for path in (*settings, *(top / ".git" / "hooks" for top in tops)):
                placeholders.enter_context(_placeholder(path))
            for top in tops:  # This file would make git take its settings from another folder.
                placeholders.enter_context(_removed_if_new(top / ".git" / "commondir"))
            command = Command(
                argv=["bash", "-c"],
                cwd=str(directory),
                root=confinement.root if may_edit else str(temp),
                writable=[str(temp), *confinement.writable],
                readable=[confinement.root, *confinement.readable, str(client)],
                hidden=[*confinement.hidden, *map(str, _logins())],
                seconds=0,
                kept_bytes=0,
            )
            read_only = [*settings, *(top / name for top in tops for name in _GIT_SETTINGS)]
            enclosure = await host.agents.enclose(command, [*map(str, read_only)])
            own = {"TMPDIR": str(temp), leftovers.MARK_VARIABLE: mark}
            environment = _shell_environment(enclosure.environment, confinement, own)
            yield Sandbox(directory, temp, enclosure, environment)
    finally:
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(shutil.rmtree, temp, True)


def _logins() -> list[Path]:
    return [*filter(credentials.can_be_hidden, credentials.client_homes()), *credentials.paths()]
