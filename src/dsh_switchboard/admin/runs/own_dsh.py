"""Starts and ends the dsh that a run has to itself.

That dsh has a home of its own in the run's folder, since two on one home erase each other's lists
of workspaces, and no other may load a run's sessions. `own_dsh_config` says what it takes from the
person's dsh. It exits when its standard input closes, so it never outlives this process, and
`core/leftovers.py` ends whatever it leaves.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
import uuid
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

import anyio
from anyio import to_thread

from dsh_switchboard.admin.runs.own_dsh_config import PersonsDsh, base_rows
from dsh_switchboard.core import credentials, launcher, leftovers, protections
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.language import _
from dsh_switchboard.core.launcher import Row
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.money import orphaned_journals
from dsh_switchboard.store.engine import open_store

LOG_NAME = "dsh.log"
"""The file in a run's folder that has what its dsh printed since it last started."""

_LOG_BYTES = 2**20
_LINE_BYTES = 2000
_LAST_LINES = 30
# dsh prints "dsh web: http://127.0.0.1:PORT/?token=..." once it is ready.
_ADDRESS = re.compile(r"dsh web: (http\S+)")
_NO_SIDECAR = re.compile(r"switchboard: (cannot start|not started)")
_COMPILE_CACHE = "NODE_COMPILE_CACHE"


def home_in(folder: Path) -> Path:
    """Return the dsh home of the run that has this folder, as its sidecar reports it."""
    return folder.resolve() / "dsh"


def _open_private(path: Path) -> IO[bytes]:
    """Open a new, empty file that only the person can read."""
    path.unlink(missing_ok=True)
    return open(path, "xb", buffering=0, opener=lambda name, flags: os.open(name, flags, 0o600))


class OwnDsh:
    """A running dsh. A thread follows its output, and keeps that in the run's log."""

    def __init__(self, process: subprocess.Popen[bytes], log: IO[bytes], overlay: Path) -> None:
        self._process = process
        self._address: str | None = None
        self._is_settled = threading.Event()  # dsh has printed its address, or never will.
        self._last_lines: deque[str] = deque(maxlen=_LAST_LINES)
        self._reader = threading.Thread(target=self._follow, args=(log, overlay), daemon=True)
        self._reader.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    async def board_url(self) -> str:
        """Wait until dsh is ready, and return a link that signs in and opens the board."""
        await to_thread.run_sync(self._is_settled.wait, abandon_on_cancel=True)
        if self._address is None:
            raise Refusal(
                "host-offline", _("dsh did not start:\n{output}", output=await self.exited())
            )
        return f"{self._address}#switchboard"

    async def exited(self) -> str:
        """Wait until dsh exits, and return the end of what it printed."""
        await to_thread.run_sync(self._wait, abandon_on_cancel=True)
        return "".join(self._last_lines).strip()

    def _wait(self) -> None:
        self._process.wait()
        self._reader.join(2)  # Something that the sidecar started may keep the output open.

    def _ask_to_exit(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        # A dsh that is still starting has nothing to save, and would take seconds to exit.
        if self._address is None:
            self._process.kill()

    def _follow(self, log: IO[bytes], overlay: Path) -> None:
        assert self._process.stdout
        has_failed = False
        with log, self._process.stdout as output:
            while line := output.readline(_LINE_BYTES).decode(errors="replace"):
                if address := _ADDRESS.match(line):
                    line = "dsh is ready.\n"  # The address holds a token, so it is not kept.
                    self._address = None if has_failed else address[1]
                    with suppress(OSError):
                        overlay.unlink()  # dsh has read it.
                    self._is_settled.set()
                elif _NO_SIDECAR.match(line) and self._address is None:
                    has_failed = True
                    self._ask_to_exit()  # dsh would run on, and the run would wait for ever.
                self._last_lines.append(line)
                with suppress(OSError):  # On a full disk, dsh's output must still be drained.
                    if log.tell() > _LOG_BYTES:
                        log.seek(0)
                        log.truncate()
                        line = "".join(self._last_lines)
                    log.write(line.encode())
        self._is_settled.set()

    def close(self, mark: str) -> None:
        """End dsh and all that it started, and wait until they have gone."""
        self._ask_to_exit()
        leftovers.end(mark)
        self._process.kill()  # This does nothing unless the search has missed it.
        self._wait()


def _prepare_home(home: Path, persons_home: Path) -> None:
    """Create a run's dsh home, and give it the person's instructions for all agents."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    instructions = persons_home / "AGENTS.md"
    (home / instructions.name).unlink(missing_ok=True)
    if instructions.is_file():
        (home / instructions.name).write_bytes(instructions.read_bytes())


def _environment(settings: Settings, persons: PersonsDsh, home: Path, mark: str) -> dict[str, str]:
    return {
        _COMPILE_CACHE: str(settings.home / "node-cache"),  # No agent can write there.
        **persons.environment,
        "DSH_HOME": str(home),
        "DSH_SWITCHBOARD_TOOLS__PROFILE": "full",  # A run's agents call tools by their own names.
        "DSH_RUN_OWN_PATH": protections.own_path_variable(),  # See shim/head_start.cjs.
        leftovers.PERSONS_HOME_VARIABLE: str(persons.home),
        leftovers.DIRECTORY_VARIABLE: os.path.realpath("."),
        leftovers.MARK_VARIABLE: mark,
    }


@contextmanager
def _watched(mark: str) -> Iterator[None]:
    """Keep a watchdog that ends the marked processes if this one is killed.

    It has a process group of its own, so it also outlives a kill of this whole group.
    """
    command = [sys.executable, "-I", "-m", leftovers.__name__, mark]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()


@contextmanager
def _started(
    settings: Settings, folder: Path, patches: Sequence[Path], rows: Sequence[Row]
) -> Iterator[OwnDsh]:
    persons = PersonsDsh.read(settings.dsh_home, patches)
    home = home_in(folder)
    any_start = f"{hashlib.sha256(os.fsencode(home)).hexdigest()[:16]}-"
    # This start has a mark of its own, so that an earlier one's watchdog leaves it alone.
    mark = any_start + uuid.uuid4().hex
    if home.exists():
        leftovers.end(any_start)
    _prepare_home(home, persons.home)

    private = [*persons.key_variables(), *credentials.token_variables()]
    if _COMPILE_CACHE not in persons.environment:
        private.append(_COMPILE_CACHE)
    base = launcher.write_overlay(settings.home, base_rows(settings.home, persons, private))
    # These rows can repeat a provider's settings, with any key in them. So their file is private,
    # and is kept only until dsh has started.
    overlay = home / "last.patch.json"
    command = [str(launcher.dsh_executable()), "web"]
    for patch in (*persons.settings_files, base, *patches, overlay):
        command += ["--patch", str(patch.absolute())]

    with ExitStack() as stack:
        stack.callback(overlay.unlink, missing_ok=True)
        with _open_private(overlay) as file:
            file.write(json.dumps(list(rows)).encode())
        stack.enter_context(_watched(mark))
        log = stack.enter_context(_open_private(folder / LOG_NAME))
        process = subprocess.Popen(
            [*command, "--no-open", "--port", "0"],
            # dsh loads the `.env` of its directory, and a repository's could redirect requests.
            cwd=home,
            env=_environment(settings, persons, home, mark),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        dsh = OwnDsh(process, log, overlay)
        stack.callback(dsh.close, mark)
        yield dsh


async def _count_last_charges(settings: Settings) -> None:
    """Record the requests that ended too late for the sidecar. The next dsh does if this fails."""
    if any((settings.home / orphaned_journals.DIRECTORY).glob("*")):
        with suppress(SwitchboardError), closing(await open_store(settings)) as store:
            await orphaned_journals.adopt(settings, store)


@asynccontextmanager
async def running(
    settings: Settings, folder: Path, patches: Sequence[Path], rows: Sequence[Row] = ()
) -> AsyncIterator[OwnDsh]:
    """Run a dsh for the run in `folder`, on which the caller holds a lock.

    This yields as soon as dsh is spawned. Afterwards no process of that dsh is left, and the store
    has all its charges. `rows` apply after the files in `patches`.
    """
    stack = ExitStack()
    try:
        started = _started(settings, folder, patches, rows)
        try:
            dsh = await to_thread.run_sync(stack.enter_context, started)
        except OSError as error:
            raise Refusal(
                "write-failed",
                _("dsh cannot be started in {folder}: {error}", folder=folder, error=error),
            ) from error
        yield dsh
    finally:
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(stack.close)
            await _count_last_charges(settings)
