"""Suspends the background jobs that a halt covers, and sees that none stays stopped for ever.

What has been stopped is noted in a file for each dsh, and not in the store, since a halt must work
without the store. The next sidecar reads that file, and so does any process once the dsh has ended.
"""

import logging
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from anyio import to_thread
from pydantic import BaseModel, ValidationError

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.host.holds import Job, JobOutcome
from dsh_switchboard.services.holds import job_processes
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.holds.job_processes import Progress, Stamped
from dsh_switchboard.services.money import orphaned_journals
from dsh_switchboard.services.sessions import pids, roster
from dsh_switchboard.store import Store, Transaction

logger = logging.getLogger(__name__)

DIRECTORY = "suspended"


class _Suspended(BaseModel):
    session: SessionId
    is_left_over: bool
    """Its command has ended, so dsh would not end these processes when it exits."""
    processes: list[Stamped]


class _Notes(BaseModel):
    space: str
    """Where the process ids have their meaning."""
    jobs: dict[str, _Suspended] = {}


def _path(home: Path, process: ProcessId) -> Path:
    return home / DIRECTORY / f"{process}.json"


def _read(path: Path) -> _Notes:
    try:
        return _Notes.model_validate_json(path.read_bytes())
    except (OSError, ValidationError):
        return _Notes(space=pids.space())


def _write(path: Path, notes: _Notes) -> None:
    if notes.jobs:
        write_file(path, notes.model_dump_json())
    else:
        with suppress(OSError):
            path.unlink()


def suspend_only(home: Path, process: ProcessId, jobs: list[Job]) -> list[JobOutcome]:
    """Suspend these jobs, and continue any other that this dsh has had suspended."""
    path = _path(home, process)
    wanted = {job.id: job for job in jobs}
    notes = _read(path)
    for id_ in notes.jobs.keys() - wanted.keys():
        job_processes.go_on(notes.jobs.pop(id_).processes)
    progress = defaultdict(
        Progress, {id_: Progress(it.processes) for id_, it in notes.jobs.items()}
    )

    def save() -> None:
        notes.jobs = {
            id_: _Suspended(
                session=wanted[id_].session_id,
                is_left_over=wanted[id_].has_ended,
                processes=each.stopped,
            )
            for id_, each in progress.items()
            if each.stopped
        }
        _write(path, notes)

    try:
        if jobs:
            job_processes.suspend(jobs, progress, home, save)
        save()
    except Refusal as refusal:
        # The file cannot be written. Nothing more is stopped, since nobody could continue it.
        logger.error("background jobs are not suspended: %s", refusal.message)
        for job in jobs:
            if progress[job.id].is_found or not job.has_ended:
                progress[job.id].runs_on = True
    outcomes = (_outcome(job, progress[job.id]) for job in jobs)
    return [outcome for outcome in outcomes if outcome]


def _outcome(job: Job, progress: Progress) -> JobOutcome | None:
    """None if nothing of it runs any more."""
    if not (progress.is_found or progress.runs_on) and (job.has_ended or job.pid):
        return None
    is_suspended = progress.is_found and not progress.runs_on
    return JobOutcome(session_id=job.session_id, label=job.label, is_suspended=is_suspended)


def _wind_up(path: Path, halted: set[SessionId] | None) -> None:
    """For a dsh that has ended. Its jobs end with it, as they do when it exits in good order.

    What a command has left running is continued, unless its session is among the `halted`. None
    stands for all sessions.
    """
    notes = _read(path)
    if pids.is_earlier_boot(notes.space):
        notes.jobs = {}
    elif notes.space != pids.space():
        return
    for id_, job in list(notes.jobs.items()):
        is_still_halted = halted is None or job.session in halted
        if not (job.is_left_over and is_still_halted):
            job_processes.go_on(notes.jobs.pop(id_).processes, to_end=not job.is_left_over)
    with suppress(Refusal):
        _write(path, notes)


async def end_with_dsh(home: Path, process: ProcessId) -> None:
    await to_thread.run_sync(_wind_up, _path(home, process), None)


async def release_orphans(home: Path, store: Store, own: ProcessId) -> None:
    """Deal with what each dsh that has ended left suspended."""

    def halted(tx: Transaction, ids: set[SessionId]) -> set[SessionId]:
        holds = Holds(tx)
        found = set()
        for session in roster.by_ids(tx, ids).values():
            hold = holds.on_any_turn(session)
            if hold and hold.halts:
                found.add(session.id)
        return found

    paths = [each for each in (home / DIRECTORY).glob("*.json") if each.stem != own]
    running = await store.read(orphaned_journals.running) if paths else set()
    for path in (each for each in paths if each.stem not in running):
        owners = {job.session for job in _read(path).jobs.values()}
        await to_thread.run_sync(_wind_up, path, await store.read(halted, owners))
