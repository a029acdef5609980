"""Runs Codex's executor, the process that carries out its commands and edits, in the sandbox.

Codex is left no other place in which to do those. Its own sandbox would not serve: it cannot show a
folder inside a hidden one, and a copy borrows its git objects from the person's hidden checkout.
"""

import asyncio
import hashlib
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from dsh_switchboard.services.agents.clients.process import Exited
from dsh_switchboard.services.agents.clients.sandbox import Sandbox

NO_OTHER = {"CODEX_EXEC_SERVER_URL": "none"}
"""The variable that keeps Codex from running anything by itself."""


@dataclass(frozen=True)
class Executor:
    process: asyncio.subprocess.Process
    token: str
    """The secret that a caller must know, since any sandbox can reach the executor's port."""

    async def address(self) -> str:
        """Wait until it listens, and return where."""
        assert self.process.stdout
        said = ""
        while line := (await self.process.stdout.readline()).decode(errors="replace"):
            if line.startswith("ws://127.0.0.1:"):
                return line.strip()
            said = line.strip()
        raise Exited(f"Its executor did not start in the sandbox. {said}")

    async def exited(self) -> None:
        assert self.process.stdout
        while await self.process.stdout.read(2**16):
            pass


@asynccontextmanager
async def running(program: Path, sandbox: Sandbox) -> AsyncIterator[Executor]:
    token = secrets.token_hex(16)
    # It needs a home that it can write, and refuses one inside its own temp directory.
    folders = {"CODEX_HOME": sandbox.temp / ".codex", "TMPDIR": sandbox.temp / ".codex-temp"}
    for folder in folders.values():
        folder.mkdir()
    with anyio.CancelScope(shield=True):
        process = await asyncio.create_subprocess_exec(
            *(*sandbox.enclosure.argv, 'exec "$0" "$@"', str(program), "exec-server"),
            *("--listen", "ws://127.0.0.1:0", "--concurrent-requests", "16"),
            *("--ws-auth", "capability-token"),
            *("--ws-token-sha256", hashlib.sha256(token.encode()).hexdigest()),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            cwd=sandbox.temp,
            env=sandbox.environment | {name: str(path) for name, path in folders.items()},
            start_new_session=True,
        )
    try:
        yield Executor(process, token)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        with anyio.move_on_after(1, shield=True):
            await process.communicate()
