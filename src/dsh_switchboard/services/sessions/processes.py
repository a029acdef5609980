"""The processes that hold sessions, and which of them are alive.

On this machine the operating system says so, at once and whatever the clock did. A process on
another machine is alive for as long as its heartbeat is heard.
"""

import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select

from dsh_switchboard.core.clock import DAY_MS, SECOND_MS
from dsh_switchboard.core.ids import ProcessId, new_id
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.hub.process import Process
from dsh_switchboard.services.sessions import pids
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.engine import machine_name
from dsh_switchboard.store.tables.processes import journals, processes

ROLL_CALL = "roll-call"
HEARTBEAT_SECONDS = 5
SILENCE_MS = 4 * HEARTBEAT_SECONDS * SECOND_MS
LIFE_SIGNS = (processes.c.pid, processes.c.pid_space, processes.c.born, processes.c.heartbeat_at)
"""The columns that `is_alive` needs."""

_SAVED = select(journals.c.saved).where(journals.c.process == bindparam("process"))

Row = Mapping[Any, Any]


def local(
    settings: Settings, id: ProcessId, pid: int, home: str | None = None, profile: str | None = None
) -> Process:
    born = pids.born(pid)
    space = None if born is None else pids.space()
    return Process(id, machine_name(settings), pid, home, profile, pid_space=space, born=born)


def outside_dsh(settings: Settings) -> Process:
    return local(settings, ProcessId(new_id("p")), os.getpid())


def is_alive(tx: Transaction, row: Row) -> bool:
    if row["pid_space"] == pids.space():
        return pids.is_running(row["pid"], row["born"])
    return _has_recent_heartbeat(tx, row)


def _has_recent_heartbeat(tx: Transaction, row: Row) -> bool:
    return bool((row["heartbeat_at"] or 0) > tx.now - SILENCE_MS)


def _rows(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Row]:
    query = select(processes).where(*conditions).order_by(processes.c.heartbeat_at.desc())
    return list(tx.execute(query).mappings())


def _process(row: Row) -> Process:
    return Process(**{each.name: row[each.name] for each in fields(Process)})


def _update(tx: Transaction, process_id: ProcessId, **values: object) -> None:
    tx.execute(processes.update().where(processes.c.id == process_id).values(values))


def beat(tx: Transaction, process: Process) -> None:
    """Also tells the others which of this machine's processes have died."""
    values = asdict(process) | {"heartbeat_at": tx.now}
    for row in _rows(tx, processes.c.pid_space.is_not(None) | (processes.c.id == process.id)):
        if row["id"] == process.id:
            if not _has_recent_heartbeat(tx, row):
                values["awake_since"] = tx.now
        elif row["pid_space"] == pids.space() and not is_alive(tx, row):
            sign_off(tx, row["id"])
    tx.upsert(processes, {"id": process.id}, values)
    elsewhere = processes.c.pid_space.is_distinct_from(pids.space())
    tx.execute(processes.delete().where(processes.c.heartbeat_at < tx.now - DAY_MS, elsewhere))


def sign_off(tx: Transaction, process_id: ProcessId) -> None:
    """The row stays for a day, from which `doctor` learns what the host lacked."""
    _update(tx, process_id, heartbeat_at=tx.now - SILENCE_MS, pid_space=None)
    tx.notify("roster")


def alive(tx: Transaction) -> list[Process]:
    """The most recently heard first."""
    return [_process(row) for row in _rows(tx) if is_alive(tx, row)]


def silent(tx: Transaction) -> list[tuple[Process, int]]:
    """The processes that are not known to have ended and are not heard, and when they last were."""
    rows = _rows(tx, processes.c.pid_space.is_not(None))
    rows = [row for row in rows if not pids.is_earlier_boot(row["pid_space"])]
    rows = [row for row in rows if row["pid_space"] != pids.space() or is_alive(tx, row)]
    return [
        (_process(row), row["heartbeat_at"]) for row in rows if not _has_recent_heartbeat(tx, row)
    ]


def call_roll(tx: Transaction) -> int:
    """Ask every process for a heartbeat now. Returns the time of asking."""
    tx.notify(ROLL_CALL)
    return tx.now


def heard_since(tx: Transaction, moment: int) -> set[ProcessId]:
    return {row["id"] for row in _rows(tx, processes.c.heartbeat_at >= moment)}


def awake_since(tx: Transaction, process_id: ProcessId) -> int:
    """When the process came back from its last sleep or freeze, which may be this very moment."""
    rows = _rows(tx, processes.c.id == process_id)
    if not rows:
        return 0
    return int(rows[0]["awake_since"] or 0) if _has_recent_heartbeat(tx, rows[0]) else tx.now


def latest_hosts(tx: Transaction) -> list[Process]:
    """For each dsh home and profile that ran in the last day, its latest process."""
    oldest_first = reversed(_rows(tx, processes.c.heartbeat_at > tx.now - DAY_MS))
    hosts = (_process(row) for row in oldest_first if row["services"])
    return list({(each.machine, each.home, each.profile): each for each in hosts}.values())


def confirm(tx: Transaction, process_id: ProcessId, halts: list[str], journal: int) -> None:
    """Note the halts that the process's host has applied, and how much of its journal is saved."""
    _update(tx, process_id, halts=halts)
    tx.upsert(journals, {"process": process_id}, {"saved": journal})


def note_jobs(tx: Transaction, process_id: ProcessId, outcomes: list[dict[str, object]]) -> None:
    """Note what the halts in force have done to the background jobs of the process's host."""
    _update(tx, process_id, jobs=outcomes or None)


def noted_jobs(tx: Transaction) -> list[dict[str, object]]:
    """Those of every living process."""
    rows = _rows(tx, processes.c.jobs.is_not(None))
    return [job for row in rows if is_alive(tx, row) for job in row["jobs"]]


def confirmed_halts(tx: Transaction) -> dict[ProcessId, list[str]]:
    rows = tx.execute(select(processes.c.id, processes.c.halts))
    return {row.id: row.halts or [] for row in rows}


def saved_journal(tx: Transaction, process_id: ProcessId) -> int:
    return tx.execute(_SAVED, {"process": process_id}).scalar() or 0
