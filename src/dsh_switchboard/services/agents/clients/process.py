"""Runs a client as a process that speaks JSON lines, and that does not outlive Switchboard."""

import asyncio
import os
import signal
import sys
import uuid
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import psutil
from anyio import to_thread
from anyio.abc import TaskGroup

from dsh_switchboard.core import leftovers, protections
from dsh_switchboard.core.foreign_json import read_shallow
from dsh_switchboard.core.text import compact_json, one_line, without_escape_codes
from dsh_switchboard.services.hub.supervision import ungrouped

Json = dict[str, Any]

_LINE_BYTES = 64 * 2**20  # A line can hold an image, or a whole file.
_EXIT_SECONDS = 1.5
# Claude Code takes a closed input for leave to finish its turn, with no more holds. So this script
# keeps that input open, as its own output. Its own input closes when Switchboard ends, however that
# comes about, and it then ends the client and all that the client has started.
_KEEPER = """read -r; kill -TERM -- "-$1"; sleep 0.5; "$2" -I -m "$3" "$4" </dev/null
[ -z "$5" ] || rm -rf -- "$5"
"""


class Exited(Exception):
    """The client has exited, or has closed its output."""


class ClientProcess:
    """A running client, with the requests of ours that it has yet to answer."""

    def __init__(self, process: asyncio.subprocess.Process, tasks: TaskGroup) -> None:
        self._process = process
        self._tasks = tasks
        self._complaints: deque[str] = deque(maxlen=5)
        self._awaited: set[asyncio.Future[Any]] = set()
        self._replies: dict[object, asyncio.Future[Json]] = {}
        self._has_exited = False

    def send(self, message: Json) -> None:
        assert self._process.stdin
        if not self._process.stdin.is_closing():
            self._process.stdin.write(compact_json(message).encode(errors="replace") + b"\n")

    async def ask(self, id_: object, message: Json) -> Json:
        """Send a request, and return the reply that `settle` is given for the same id."""
        reply = self._replies[id_] = asyncio.Future[Json]()
        try:
            self.send(message)
            answer: Json = await self.wait_for(reply)
        finally:
            del self._replies[id_]
        return answer

    def settle(self, id_: object, reply: Json) -> None:
        if id_ in self._replies and not self._replies[id_].done():
            self._replies[id_].set_result(reply)

    async def wait_for(self, outcome: "asyncio.Future[Any]") -> Any:
        """Return a future's result, or raise `Exited` if the client exits first."""
        exit_: asyncio.Future[None] = asyncio.Future()
        self._awaited.add(exit_)
        try:
            if not self._has_exited:
                await asyncio.wait([outcome, exit_], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._awaited.remove(exit_)
        if not outcome.done():
            raise Exited(one_line(without_escape_codes(" ".join(self._complaints)), 600))
        return outcome.result()

    def start_soon(self, work: Callable[..., Awaitable[object]], *arguments: object) -> None:
        """Run a function beside the reader, for as long as the client lasts."""

        async def run() -> None:
            with suppress(Exited):  # Whoever waits for the turn's end reports that.
                await work(*arguments)

        self._tasks.start_soon(run)

    def listen(self, hear: Callable[[Json], None]) -> None:
        """Pass each of the client's messages to `hear`, in order."""
        self._tasks.start_soon(self._read, hear)
        self._tasks.start_soon(self._read_complaints)

    async def _read(self, hear: Callable[[Json], None]) -> None:
        assert self._process.stdout
        while (line := await self._process.stdout.readline()).endswith(b"\n"):
            if line.startswith(b"{"):  # A script that wraps the client may print other things.
                hear(read_shallow(line))
        await anyio.sleep(0.05)  # Its last complaint may still be on the way.
        self._has_exited = True
        for each in self._awaited:
            each.set_result(None)

    async def _read_complaints(self) -> None:
        assert self._process.stderr
        while chunk := await self._process.stderr.read(2000):
            self._complaints.append(chunk.decode(errors="replace"))


def new_mark() -> str:
    """Return a mark for one client and its shells, which also counts as that of their run."""
    # The sidecar has removed the run's mark from its variables, but was started with it.
    of_run = psutil.Process().environ().get(leftovers.MARK_VARIABLE, "client")
    return f"{of_run}-{uuid.uuid4().hex}"


async def _start_keeper(
    client: asyncio.subprocess.Process, mark: str, temp: Path | None
) -> asyncio.subprocess.Process:
    assert client.stdin
    arguments = (str(client.pid), sys.executable, leftovers.__name__, mark, str(temp or ""))
    return await asyncio.create_subprocess_exec(
        *("bash", "-p", "-c", _KEEPER, "keeper", *arguments),
        stdin=asyncio.subprocess.PIPE,
        stdout=client.stdin.get_extra_info("pipe").fileno(),
        stderr=asyncio.subprocess.DEVNULL,
        cwd="/",
        env={"PATH": protections.own_path_variable()},
        start_new_session=True,
    )


async def _end(process: asyncio.subprocess.Process, mark: str) -> None:
    """Give a client a moment to save its conversation, and then kill whatever has its mark."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
    with anyio.move_on_after(_EXIT_SECONDS):
        # `wait` would also wait for the pipes, which the keeper and the shells hold open.
        while process.returncode is None:  # noqa: ASYNC110
            await anyio.sleep(0.01)
    await to_thread.run_sync(leftovers.end, mark)


@asynccontextmanager
async def running(
    argv: Sequence[str],
    directory: Path,
    environment: Mapping[str, str],
    mark: str,
    temp: Path | None = None,
) -> AsyncIterator[ClientProcess]:
    """Run a client. Afterwards no process with its mark is left.

    If Switchboard is killed meanwhile, the same holds, and the folder `temp` is removed.
    """
    pipe = asyncio.subprocess.PIPE
    with anyio.CancelScope(shield=True):
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd=directory,
            env={**environment, leftovers.MARK_VARIABLE: mark},
            limit=_LINE_BYTES,
            start_new_session=True,  # Ctrl-C is for Switchboard to act on.
        )
    keeper = None
    try:
        with anyio.CancelScope(shield=True):
            keeper = await _start_keeper(process, mark, temp)
        with ungrouped():
            async with anyio.create_task_group() as tasks:
                yield ClientProcess(process, tasks)
                tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await _end(process, mark)
            if keeper:
                with suppress(ProcessLookupError):
                    keeper.kill()
                await keeper.communicate()
            with anyio.move_on_after(_EXIT_SECONDS):
                assert process.stdin
                process.stdin.close()
                await process.communicate()
