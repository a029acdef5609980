"""Starts a turn in an idle window of Claude Code or Codex, so that it reads its mail."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import anyio
import psutil

from dsh_switchboard.core.clock import iso, now_ms

SOCKET_VARIABLE = "CLAUDE_CODE_MESSAGING_SOCKET"
_SECONDS = 20


async def wake_claude_code(text: str) -> None:
    """Send a prompt through Claude Code's messaging socket. On Windows, do nothing."""
    address = os.environ.get(SOCKET_VARIABLE)
    if not address or os.name == "nt":
        return
    lines = (
        {"type": "auth", "token": os.environ.get("CLAUDE_CODE_MESSAGING_TOKEN")},
        # The time is added since Claude Code drops a message that is the same as a recent one.
        {"type": "user", "message": {"role": "user", "content": f"{text} ({iso(now_ms())})"}},
    )
    with anyio.fail_after(_SECONDS):
        async with await anyio.connect_unix(address) as link:
            await link.send("".join(json.dumps(each) + "\n" for each in lines).encode())


def _is_codex(process: psutil.Process) -> bool:
    return Path(process.name()).stem == "codex"


def _own_codex() -> psutil.Process | None:
    """Return the Codex process that started this server, if there is one."""
    with suppress(psutil.Error):
        return next(filter(_is_codex, psutil.Process().parents()), None)
    return None


async def wake_codex(thread: str, text: str) -> None:
    """Send a prompt to a thread with `codex queue`."""
    own = _own_codex()
    own_program = own.exe() if own else None
    program = own_program or shutil.which("codex") or "codex"
    command = [program, "queue", f"--thread={thread}", f"--message={text}"]
    with anyio.fail_after(_SECONDS):
        await anyio.run_process(command, stdin=subprocess.DEVNULL)


def codex_terminals(cwd: str) -> list[psutil.Process] | None:
    """Return the Codex terminals, of which one must be showing this folder's thread.

    Codex's daemon keeps a thread after its window has closed, and runs no hook to say so. So these
    processes are watched instead. Return None if this server was not started by the daemon, since
    it then ends with its window.
    """
    own = _own_codex()
    if own is None or not {"app-server", "--listen"} <= set(own.cmdline()):
        return None
    everywhere, here = [], []
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            if _is_codex(each) and not {"app-server", "queue", "exec"} & set(each.cmdline()):
                everywhere.append(each)
                if os.path.realpath(each.cwd()) == cwd:
                    here.append(each)
    return here or everywhere
