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
_WAKE_SECONDS = 20
_COMMANDS_WITH_NO_TERMINAL = frozenset({"app-server", "queue", "exec"})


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
    with anyio.fail_after(_WAKE_SECONDS):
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
    """Send a prompt with `codex queue` to a thread, which is Codex's word for a conversation."""
    own = _own_codex()
    own_program = own.exe() if own else None
    program = own_program or shutil.which("codex") or "codex"
    command = [program, "queue", f"--thread={thread}", f"--message={text}"]
    with anyio.fail_after(_WAKE_SECONDS):
        await anyio.run_process(command, stdin=subprocess.DEVNULL)


def codex_terminals(cwd: str) -> list[psutil.Process] | None:
    """Return the Codex processes in terminals, one of which must be showing the thread in `cwd`.

    Codex's daemon keeps a thread after its window has closed, and runs no hook to say so. So these
    processes are watched instead. Return None if this server was not started by the daemon, since
    it then ends with its window.
    """
    own = _own_codex()
    is_under_daemon = own is not None and {"app-server", "--listen"} <= set(own.cmdline())
    if not is_under_daemon:
        return None
    everywhere, here = [], []
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            if _is_codex(each) and _COMMANDS_WITH_NO_TERMINAL.isdisjoint(each.cmdline()):
                everywhere.append(each)
                if os.path.realpath(each.cwd()) == cwd:
                    here.append(each)
    return here or everywhere  # A terminal that was started elsewhere can also show this thread.
