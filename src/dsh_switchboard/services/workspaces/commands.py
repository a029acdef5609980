"""Runs a shell command that a session wrote, with no more rights than that session had.

A team's checks and its setup are such commands. They run later, when their author may be gone.
"""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import psutil
from anyio.abc import ByteReceiveStream

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import compact_json, without_escape_codes
from dsh_switchboard.host.agents import Sandbox
from dsh_switchboard.host.commands import Command, Commands, Outcome
from dsh_switchboard.services.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.workspaces.authors import Author
from dsh_switchboard.services.workspaces.ports import PORTS_EACH, ports_from
from dsh_switchboard.services.workspaces.surroundings import (
    Surroundings,
    bash,
    environment_with,
)

_COMMANDS_PORTS = range(30_000, 32_000, PORTS_EACH)
_ports_in_use: set[int] = set()

# Only this much of the end of a command's output is kept, unless its caller asks for more.
KEPT_BYTES = 16_000


@dataclass(frozen=True)
class Result:
    """How a command ended. `summary` is one line that quotes the command."""

    passed: bool
    summary: str
    output: str
    exit_code: int | None
    is_cut: bool = False
    """Whether the start of the output was dropped."""


def author_with(sandbox: Sandbox, workspace: str | None) -> Author:
    """Return the rights of an author that works in a directory under one of dsh's sandboxes."""
    if sandbox == "danger-full-access":
        return Author(writes=Path(workspace or "/").anchor)
    if sandbox == "read-only" or workspace is None:
        return Author(writes=None)
    return Author(writes=os.path.realpath(workspace))


async def author_of(call: Call, scripts: Sequence[str], also: Sequence[Need] = ()) -> Author:
    """Return the caller's present rights, under which its commands will run.

    Where there is no sandbox, this shows the person each command and asks for approval. `also` is
    what else the call needs approved. It goes into the same question, since a yes serves only once.
    """
    workspace = os.path.realpath(call.workspace) if call.workspace else None
    if call.role != "peer" and await call.host.commands.can_confine():
        sandbox = (await call.host.agents.rights(call.session_id)).sandbox
        await authorize(call, *also)
        return author_with(sandbox, workspace)
    await authorize(call, *also, *map(_need_to_run_unconfined, dict.fromkeys(scripts)))
    return Author(writes=workspace, confined=False)


def _need_to_run_unconfined(script: str) -> Need:
    quoted = compact_json(script)
    return Need("sandbox", script, lambda: _("run {command} with no sandbox", command=quoted))


@contextmanager
def _reserved_ports() -> Iterator[int]:
    """Reserve a free block of ports for one command, and yield its first port."""
    first_port = next((each for each in _COMMANDS_PORTS if each not in _ports_in_use), None)
    if first_port is None:
        raise Refusal("check-failed", "Too many commands run at once. This one waits its turn.")
    _ports_in_use.add(first_port)
    try:
        yield first_port
    finally:
        _ports_in_use.discard(first_port)


def _kill_with_children(pid: int) -> None:
    with suppress(OSError, psutil.Error):
        if sys.platform == "win32":
            parent = psutil.Process(pid)
            for each in (parent, *parent.children(recursive=True)):
                with suppress(psutil.Error):
                    each.kill()
        else:
            os.killpg(pid, signal.SIGKILL)


async def run(
    runner: Commands,
    script: str,
    cwd: Path,
    *,
    root: Path | None,
    seconds: int,
    surroundings: Surroundings,
    confined: bool = True,
    quoted_as: str | None = None,
    kept_bytes: int = KEPT_BYTES,
) -> Result:
    """Run a script that may write `root` and a temp directory.

    It fails as soon as any command in it does, also inside a pipeline, as a step in CI would.
    This raises only if the script could not be started. If the script is an author's command with
    additions of ours, `quoted_as` is that command, for the summary.
    """
    # The tree's own tools go first on PATH. Git Bash spells paths in its own way, so the folders
    # are given relative to its `$PWD`, as in `PATH="$PWD"/.venv/bin:"$PATH"`.
    folders = (Path(os.path.relpath(each, cwd)) for each in surroundings.tool_folders(cwd))
    own_tools = "".join(f'"$PWD"/{shlex.quote(folder.as_posix())}:' for folder in folders)
    opening = f'exec 2>&1; PATH={own_tools}"$PATH"'
    with (
        _reserved_ports() as first_port,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temp,
    ):
        env = surroundings.variables() | {
            "PORT": str(first_port),
            "SWITCHBOARD_PORTS": ports_from(first_port),
            # Python would reuse its cached bytecode for a file that changed within one second and
            # kept its size.
            "PYTHONDONTWRITEBYTECODE": "1",
        }
        if sys.platform == "linux":  # The sandbox has a /tmp of its own there.
            env["TMPDIR"] = "/tmp"
        command = Command(
            argv=[bash(), "-eo", "pipefail", "-c", f"{opening}; {script}"],
            cwd=str(cwd),
            root=str(root or temp),
            readable=[str(each) for each in surroundings.readable],
            writable=[str(each) for each in surroundings.writable],
            hidden=[str(each) for each in surroundings.hidden],
            confined=confined,
            env=env,
            seconds=seconds,
            kept_bytes=kept_bytes,
        )
        outcome = await runner.run(command)
    if outcome.timed_out:
        ending = f"did not finish in {seconds} s"
    elif outcome.exit_code is None:
        ending = "was killed"
    else:
        ending = f"exited with {outcome.exit_code}"
    output = without_escape_codes(outcome.stdout + outcome.stderr).strip()
    passed = outcome.exit_code == 0 and not outcome.timed_out
    summary = f"{compact_json(quoted_as or script)} {ending}"
    return Result(passed, summary, output, outcome.exit_code, outcome.cut)


@dataclass(frozen=True)
class _OutsideDsh:
    """Runs commands for a process that has no dsh, such as a client's MCP server."""

    host: Commands

    async def can_confine(self) -> bool:
        return await self.host.can_confine()

    async def run(self, command: Command) -> Outcome:
        """Run a command that needs no sandbox. Any other goes to the host, which refuses it."""
        if command.confined:
            return await self.host.run(command)
        return await run_directly(command)


def runner_of(hub: Hub) -> Commands:
    """Return what runs this process's commands, whether or not it is a dsh's sidecar."""
    if hub.process.home is None:  # Only a dsh has a home.
        return _OutsideDsh(hub.host.commands)
    return hub.host.commands


async def run_directly(command: Command) -> Outcome:
    """Run a command as a child of this process, with no sandbox.

    Use this only for a command that the person has allowed to run without one.
    """
    env = environment_with(command.env, os.environ)
    stdout_end, stderr_end = bytearray(), bytearray()

    async def keep_end(stream: ByteReceiveStream, end: bytearray) -> None:
        async for chunk in stream:
            end += chunk
            del end[: -command.kept_bytes]

    async with (
        await anyio.open_process(
            command.argv, cwd=command.cwd, env=env, stdin=subprocess.PIPE, start_new_session=True
        ) as process,
        anyio.create_task_group() as reading,
    ):
        assert process.stdin and process.stdout and process.stderr
        reading.start_soon(keep_end, process.stdout, stdout_end)
        reading.start_soon(keep_end, process.stderr, stderr_end)
        try:
            with anyio.move_on_after(command.seconds) as limit:
                if command.input:
                    with suppress(anyio.BrokenResourceError):  # It has ended without reading.
                        await process.stdin.send(command.input.encode())
                await process.stdin.aclose()
                await process.wait()
        finally:
            _kill_with_children(process.pid)
    return Outcome(
        exit_code=None if limit.cancelled_caught else process.returncode,
        stdout=stdout_end.decode(errors="replace"),
        stderr=stderr_end.decode(errors="replace"),
        cut=len(stdout_end) >= command.kept_bytes,
        timed_out=limit.cancelled_caught,
    )
