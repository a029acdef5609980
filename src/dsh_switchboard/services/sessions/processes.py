"""Stores the processes that hold sessions, and says which of them are alive.

For a process on this machine the operating system is asked, so a kill is known at once and a
sleeping laptop is not taken for dead. A process on another machine counts as alive for as long as
its heartbeat in the store is recent.
"""

import os
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from sqlalchemy import ColumnElement, bindparam, select

from dsh_switchboard.core.clock import DAY_MS, SECOND_MS
from dsh_switchboard.core.ids import ProcessId, new_id
from dsh_switchboard.core.process import Process
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.services.sessions import pids
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.engine import machine_name
from dsh_switchboard.store.tables.processes import journals, processes

ROLL_CALL = "roll-call"
"""The topic that makes every process send a heartbeat at once."""
HEARTBEAT_SECONDS = 5
SILENCE_MS = 4 * HEARTBEAT_SECONDS * SECOND_MS
"""The age at which a heartbeat no longer counts as recent."""
LIFE_SIGNS = (processes.c.pid, processes.c.pid_space, processes.c.born, processes.c.heartbeat_at)
"""The columns that `is_alive` needs."""

_SAVED = select(journals.c.saved).where(journals.c.process == bindparam("process"))
_LATEST_FIRST = select(processes).order_by(processes.c.heartbeat_at.desc())

Row = Mapping[Any, Any]


def local(
    settings: Settings, id: ProcessId, pid: int, home: str | None = None, profile: str | None = None
) -> Process:
    """Describe a process that runs on this machine."""
    born = pids.born(pid)
    space = None if born is None else pids.space()
    return Process(id, machine_name(settings), pid, home, profile, pid_space=space, born=born)


def outside_dsh(settings: Settings) -> Process:
    """Describe the current process, which is a command or an MCP server, under a new id."""
    return local(settings, ProcessId(new_id("p")), os.getpid())


def is_alive(tx: Transaction, row: Row) -> bool:
    if row["pid_space"] == pids.space():
        return pids.is_running(row["pid"], row["born"])
    return _has_recent_heartbeat(tx, row)


def _has_recent_heartbeat(tx: Transaction, row: Row) -> bool:
    return bool((row["heartbeat_at"] or 0) > tx.now - SILENCE_MS)


def _rows(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Row]:
    return list(tx.rows(_LATEST_FIRST.where(*conditions) if conditions else _LATEST_FIRST))


def _process(row: Row) -> Process:
    return Process(**{each.name: row[each.name] for each in fields(Process)})


def _update(tx: Transaction, process_id: ProcessId, **values: object) -> None:
    tx.execute(processes.update().where(processes.c.id == process_id).values(values))


def beat(tx: Transaction, process: Process) -> None:
    """Record a process's heartbeat, and tidy up after others.

    It signs off this machine's dead processes, so that other machines learn of them, and deletes
    the rows of processes that it cannot check and that have been silent for a day.
    """
    values = asdict(process) | {"heartbeat_at": tx.now}
    for row in _rows(tx, processes.c.pid_space.is_not(None) | (processes.c.id == process.id)):
        if row["id"] == process.id:
            if not _has_recent_heartbeat(tx, row):  # This process has been asleep or frozen.
                values["awake_since"] = tx.now
        elif row["pid_space"] == pids.space() and not is_alive(tx, row):
            sign_off(tx, row["id"])
    tx.upsert(processes, {"id": process.id}, values)
    elsewhere = processes.c.pid_space.is_distinct_from(pids.space())
    tx.execute(processes.delete().where(processes.c.heartbeat_at < tx.now - DAY_MS, elsewhere))


def sign_off(tx: Transaction, process_id: ProcessId) -> None:
    """Record that a process has ended.

    Its row stays for a day, so that `doctor` can still report what that dsh lacked.
    """
    # With no `pid_space` it is judged by its heartbeat, which is dated back so that it is too old.
    _update(tx, process_id, heartbeat_at=tx.now - SILENCE_MS, pid_space=None)
    tx.notify("roster")


def alive(tx: Transaction) -> list[Process]:
    """Return the living processes, the one with the latest heartbeat first."""
    return [_process(row) for row in _rows(tx) if is_alive(tx, row)]


def silent(tx: Transaction) -> list[tuple[Process, int]]:
    """Return the processes that have stopped sending heartbeats but are not known to have ended.

    Such a process may be frozen or cut off. Each comes with the time of its last heartbeat.
    """

    def is_known_to_have_ended(row: Row) -> bool:
        is_local = row["pid_space"] == pids.space()
        return pids.is_earlier_boot(row["pid_space"]) or (is_local and not is_alive(tx, row))

    not_signed_off = _rows(tx, processes.c.pid_space.is_not(None))
    return [
        (_process(row), row["heartbeat_at"])
        for row in not_signed_off
        if not is_known_to_have_ended(row) and not _has_recent_heartbeat(tx, row)
    ]


def call_roll(tx: Transaction) -> int:
    """Ask every process for a heartbeat now, and return the time to give to `heard_since`."""
    tx.notify(ROLL_CALL)
    return tx.now


def heard_since(tx: Transaction, moment: int) -> set[ProcessId]:
    """Return the processes that have sent a heartbeat since that time."""
    return {row["id"] for row in _rows(tx, processes.c.heartbeat_at >= moment)}


def awake_since(tx: Transaction, process_id: ProcessId) -> int:
    """Return when the process last came back from a sleep or a freeze, or 0 if it never has.

    If its heartbeat is overdue, it is only now coming back, so the answer is the current time.
    """
    rows = _rows(tx, processes.c.id == process_id)
    if not rows:
        return 0
    return int(rows[0]["awake_since"] or 0) if _has_recent_heartbeat(tx, rows[0]) else tx.now


def latest_hosts(tx: Transaction) -> list[Process]:
    """Return the latest process of each dsh home and profile that ran in the last day."""
    oldest_first = reversed(_rows(tx, processes.c.heartbeat_at > tx.now - DAY_MS))
    # Only a dsh that has finished starting has reported its services.
    hosts = (_process(row) for row in oldest_first if row["services"])
    latest = {(each.machine, each.home, each.profile): each for each in hosts}
    return list(latest.values())


def confirm(tx: Transaction, process_id: ProcessId, halts: list[str], journal: int) -> None:
    """Record the halts that a process's dsh has applied, and how much of its journal is saved.

    The journal is the shim's numbered list of model requests and lost turns. `journal` is the
    number of the last entry that the store has.
    """
    _update(tx, process_id, halts=halts)
    tx.upsert(journals, {"process": process_id}, {"saved": journal})


def note_jobs(tx: Transaction, process_id: ProcessId, outcomes: list[dict[str, object]]) -> None:
    """Record what the halts in force have done to the background jobs of a process's dsh."""
    _update(tx, process_id, jobs=outcomes or None)


def noted_jobs(tx: Transaction) -> list[dict[str, object]]:
    """Return what `note_jobs` has recorded, for all living processes."""
    rows = _rows(tx, processes.c.jobs.is_not(None))
    return [job for row in rows if is_alive(tx, row) for job in row["jobs"]]


def confirmed_halts(tx: Transaction) -> dict[ProcessId, list[str]]:
    """Return the ids of the halts that each process has applied."""
    rows = tx.execute(select(processes.c.id, processes.c.halts))
    return {row.id: row.halts or [] for row in rows}


def saved_journal(tx: Transaction, process_id: ProcessId) -> int:
    """Return the number of the last entry in a process's journal that the store has."""
    return tx.execute(_SAVED, {"process": process_id}).scalar() or 0


def not_known_to_have_ended(tx: Transaction) -> set[str]:
    """Return the ids of the processes that are alive, or that have merely gone silent."""
    gone_silent = [process for process, _ in silent(tx)]
    return {process.id for process in (*alive(tx), *gone_silent)}
