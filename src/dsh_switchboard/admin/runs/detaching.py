"""`run --detach`: handing an order to a process that outlives the terminal."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import anyio

from dsh_switchboard.admin.runs import order as orders
from dsh_switchboard.admin.runs import progress
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams.tasks import history
from dsh_switchboard.services.hub import Hub

_ENTRY_POINT = "dsh_switchboard.entrypoints.detached_run"
_LOG_NAME = "run.log"
# A setup that takes longer than this is left to succeed or fail unseen.
_FIRST_TASK_SECONDS = 60
_BEFORE_WORK = ("waiting", "starting", "setting up", "stalled")


@dataclass(frozen=True)
class Detached:
    pid: int
    board_url: str
    log: Path


def _spawn(home: Path, order: Order, log: Path) -> subprocess.Popen[bytes]:
    with log.open("wb") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-X", "utf8", "-m", _ENTRY_POINT],
            env=os.environ | {"DSH_SWITCHBOARD_HOME": str(home)},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
    assert process.stdin
    with process.stdin:
        process.stdin.write(order.as_json().encode())
    return process


async def start(
    hub: Hub, folder: Path, order: Order, seconds: float = _FIRST_TASK_SECONDS
) -> Detached | None:
    """Start the run, and return once its first agent is at work, or None if it has ended by then.

    So a missing key or a failing setup is still reported in the terminal. After `seconds`, it is
    enough that the run has started.
    """
    log = folder / _LOG_NAME
    orders.forget_answers(folder)
    last_event = await hub.store.read(history.latest_id)
    process = _spawn(hub.settings.home, order, log)
    deadline = anyio.current_time() + seconds
    while process.poll() is None:
        board_url = orders.board_in(folder)
        now = await hub.store.read(progress.read, order.team, last_event) if board_url else None
        if board_url and now:
            last_event = now.last_event
            is_at_work = any(row.stage not in _BEFORE_WORK for row in now.rows)
            is_ending = now.standstill and not now.standstill.may_pass
            if not is_ending and (is_at_work or anyio.current_time() > deadline):
                return Detached(process.pid, board_url, log)
        await anyio.sleep(0.1)
    if process.returncode:
        raise Refusal("host-offline", log.read_text(encoding="utf-8", errors="replace").strip())
    return None
