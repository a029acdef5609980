"""The processes that hold sessions, and their heartbeats."""

import os
import platform
from dataclasses import asdict, dataclass, field

from sqlalchemy import select

from dsh_switchboard.core.clock import DAY_MS, SECOND_MS
from dsh_switchboard.core.ids import ProcessId, new_id
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.processes import processes

HEARTBEAT_SECONDS = 5
SILENCE_MS = 4 * HEARTBEAT_SECONDS * SECOND_MS


@dataclass
class Process:
    id: ProcessId
    machine: str
    pid: int
    home: str | None = None
    """The dsh home. None outside dsh."""
    profile: str | None = None
    version: str | None = None
    services: list[str] = field(default_factory=list)


def machine_name(settings: Settings) -> str:
    return settings.machine or platform.node()


def outside_dsh(settings: Settings) -> Process:
    return Process(ProcessId(new_id("p")), machine_name(settings), os.getpid())


def beat(tx: Transaction, process: Process) -> None:
    tx.upsert(processes, {"id": process.id}, asdict(process) | {"heartbeat_at": tx.now})
    tx.execute(processes.delete().where(processes.c.heartbeat_at < tx.now - DAY_MS))


def sign_off(tx: Transaction, process_id: ProcessId) -> None:
    """The row stays for a day, from which `doctor` learns what the host lacked."""
    silent = {"heartbeat_at": tx.now - SILENCE_MS}
    tx.execute(processes.update().where(processes.c.id == process_id).values(silent))
    tx.notify("roster")


def alive(tx: Transaction) -> list[Process]:
    """The processes with a recent heartbeat, the most recent first."""
    return _heard_after(tx, tx.now - SILENCE_MS)


def latest_hosts(tx: Transaction) -> list[Process]:
    """For each dsh home and profile that ran in the last day, its latest process."""
    hosts = (each for each in _heard_after(tx, tx.now - DAY_MS)[::-1] if each.services)
    return list({(each.machine, each.home, each.profile): each for each in hosts}.values())


def _heard_after(tx: Transaction, moment: int) -> list[Process]:
    columns = (column for column in processes.c if column.name != "heartbeat_at")
    query = select(*columns).where(processes.c.heartbeat_at > moment)
    rows = tx.execute(query.order_by(processes.c.heartbeat_at.desc()))
    return [Process(**row) for row in rows.mappings()]
