"""Runs a series of git commands in one sandbox, which is then started only once.

Starting a sandbox takes several times as long as most git commands do, and a task needs dozens. So
a shell stays in the sandbox for a moment, and runs the next command that has the same limits.
Anything that git has started there, such as a filter, ends with that shell.
"""

import asyncio
import os
import shlex
import signal
import sys
import time
import uuid
from collections.abc import Hashable
from contextlib import suppress

import anyio

from dsh_switchboard.host.commands import Command, Outcome
from dsh_switchboard.host.facets import Host
from dsh_switchboard.services.workspaces.surroundings import bash, environment_with

_IDLE_SECONDS = 2
# A sandbox hides what was to be hidden when it started, so an older one takes no more commands.
_LIFE_SECONDS = 10
# A shell reads a pipe byte by byte, so a longer command is quicker in a sandbox of its own.
_LONGEST_LINE_BYTES = 32_000
_START_SECONDS = 10
_EXIT_SECONDS = 1.5
_STDOUT, _STDERR = 1, 2


class _Shell(asyncio.SubprocessProtocol):
    """A shell in a sandbox. After each command, it writes a mark to both of its outputs."""

    def __init__(self, key: Hashable, root: str | None) -> None:
        self.key, self.root, self.began = key, root, time.monotonic()
        self.has_exited = anyio.Event()
        self._name = uuid.uuid4().hex
        self._outputs = {_STDOUT: bytearray(), _STDERR: bytearray()}
        self._kept_bytes = 0
        self._finished: dict[int, tuple[bytes, int]] = {}
        """What came before the mark on each output, with the exit code that the mark gives."""
        self._answered = anyio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        self.has_exited.set()
        self._answered.set()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        output, name = self._outputs[fd], self._name.encode()
        mark_bytes = len(name) + 3  # The exit code follows the name, as three digits.
        output += data
        at = output.find(name, max(len(output) - len(data) - mark_bytes, 0))
        if at >= 0 and (digits := output[at + len(name) : at + mark_bytes]).isdigit():
            if len(digits) == 3:
                self._finished[fd] = bytes(output[:at]), int(digits)
                output.clear()
        else:
            del output[: -self._kept_bytes - mark_bytes - 1]
        if len(self._finished) == len(self._outputs):
            self._answered.set()

    async def run(self, line: bytes, seconds: int, kept_bytes: int) -> Outcome:
        """Run a command line. The shell is ended unless that finishes."""
        self._finished, self._kept_bytes, self._answered = {}, kept_bytes, anyio.Event()
        mark = f'printf "{self._name}%03d" "$code"'
        keyboard = self._transport.get_pipe_transport(0)
        assert isinstance(keyboard, asyncio.WriteTransport)
        try:
            with anyio.move_on_after(seconds) as limit:
                if not keyboard.is_closing():
                    keyboard.write(line + f"; code=$?; {mark}; {mark} >&2\n".encode())
                    await self._answered.wait()
        finally:
            if not (has_finished := len(self._finished) == len(self._outputs)):
                await self.end()
        if not has_finished:
            return Outcome(stdout="", stderr="", timed_out=limit.cancelled_caught)
        (stdout, exit_code), (stderr, _) = self._finished[_STDOUT], self._finished[_STDERR]
        return Outcome(
            exit_code=exit_code,
            stdout=stdout[-kept_bytes:].decode(errors="replace"),
            stderr=stderr[-kept_bytes:].decode(errors="replace"),
            cut=len(stdout) > kept_bytes,
        )

    def kill(self) -> None:
        if not self.has_exited.is_set():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), signal.SIGKILL)

    async def end(self) -> None:
        self.kill()
        with anyio.move_on_after(_EXIT_SECONDS, shield=True):
            await self.has_exited.wait()


class SharedSandboxes:
    """The host's facet for commands, in which those with `may_share_sandbox` do so."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._idle: dict[_Shell, asyncio.TimerHandle] = {}
        """The shells that wait for a command, each with the timer that ends it."""
        self._roots_in_doubt: set[str | None] = set()
        """The folders that a cancelled command may still write. The host waits for its end."""

    async def can_confine(self) -> bool:
        return await self._host.commands.can_confine()

    async def run(self, command: Command) -> Outcome:
        if not command.may_share_sandbox:
            # Nothing that git has left running may change the files under a check.
            await self._end([shell for shell in self._idle if shell.root == command.root])
            return await self._run_apart(command)
        if command.root in self._roots_in_doubt:
            self._roots_in_doubt.remove(command.root)
            return await self._run_apart(command)

        line = _line_for(command)
        fits = sys.platform != "win32" and len(line) <= _LONGEST_LINE_BYTES and b"\0" not in line
        shell = await self._shell_for(command) if fits else None
        if shell is None:
            return await self._run_apart(command)
        outcome = await shell.run(line, command.seconds, command.kept_bytes)
        if outcome.exit_code is not None:
            loop = asyncio.get_running_loop()
            self._idle[shell] = loop.call_later(_IDLE_SECONDS, lambda: self._take(shell).kill())
        return outcome

    async def _run_apart(self, command: Command) -> Outcome:
        try:
            return await self._host.commands.run(command)
        except anyio.get_cancelled_exc_class():
            self._roots_in_doubt.add(command.root)
            raise

    async def aclose(self) -> None:
        await self._end(list(self._idle))

    async def _end(self, shells: list[_Shell]) -> None:
        for shell in [self._take(each) for each in shells]:
            await shell.end()

    def _take(self, shell: _Shell) -> _Shell:
        self._idle.pop(shell).cancel()
        return shell

    async def _shell_for(self, command: Command) -> _Shell | None:
        """Return a shell with a command's limits. If none starts, the host is left to say why."""
        key = _limits_of(command)
        for shell in self._idle:
            is_recent = time.monotonic() - shell.began < _LIFE_SECONDS
            if shell.key == key and is_recent and not shell.has_exited.is_set():
                return self._take(shell)

        in_sandbox = command.model_copy(update={"argv": [bash(), "-s"]})
        enclosure = await self._host.agents.enclose(in_sandbox, [])
        shell = _Shell(key, command.root)
        try:
            with anyio.CancelScope(shield=True):
                await asyncio.get_running_loop().subprocess_exec(
                    lambda: shell,
                    *enclosure.argv,
                    cwd=command.cwd,
                    env=environment_with(command.env, enclosure.environment),
                    start_new_session=True,  # Ctrl-C is for Switchboard to act on.
                )
        except (OSError, ValueError):
            return None
        return shell if (await shell.run(b":", _START_SECONDS, 1)).exit_code == 0 else None


def _line_for(command: Command) -> bytes:
    """Return a command for the shell. It enters its folder anew, which may have been replaced."""
    program = shlex.join(command.argv)
    if command.input is None:
        program += " </dev/null"
    else:
        program = f"printf %s {shlex.quote(command.input)} | {program}"
    return f"cd -- {shlex.quote(command.cwd)} && {program}".encode(errors="replace")


def _limits_of(command: Command) -> Hashable:
    """Return all that decides a sandbox. That keeps showing a folder which has been replaced."""

    def identity(path: str | None) -> object:
        with suppress(OSError):
            return path and (path, os.lstat(path).st_ino)
        return path

    paths = ([command.root, command.cwd], command.writable, command.readable, command.hidden)
    return tuple(tuple(map(identity, each)) for each in paths), tuple(command.env.items())
