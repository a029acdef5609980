"""Suspending the background jobs that a halt covers, and seeing that none stays suspended for ever.

The suspended processes are noted in a file for each dsh, and not in the store, since a halt must
work without the store. The next sidecar reads that file, and so does any process once the dsh has
ended. `job_processes` finds and signals the processes.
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
from dsh_switchboard.services.holds.job_processes import KnownProcess, Progress
from dsh_switchboard.services.sessions import pids, processes, roster
from dsh_switchboard.store import Store, Transaction

logger = logging.getLogger(__name__)

DIRECTORY = "suspended"


class _Suspended(BaseModel):
    """One suspended job."""

    session: SessionId
    is_left_over: bool
    """Whether the command has ended and left these processes, which dsh's exit would not end."""
    processes: list[KnownProcess]


class _Notes(BaseModel):
    """The contents of one dsh's file, with its suspended jobs by id."""

    space: str
    """The machine, boot and namespace in which the process ids are valid: see `pids.space`."""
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
    """Suspend these jobs, and continue any other job that was suspended for this dsh."""
    path = _path(home, process)
    to_suspend = {job.id: job for job in jobs}
    notes = _read(path)
    for id_ in notes.jobs.keys() - to_suspend.keys():
        job_processes.continue_processes(notes.jobs.pop(id_).processes)
    progress: defaultdict[str, Progress] = defaultdict(Progress)
    for id_, suspended in notes.jobs.items():
        progress[id_] = Progress(stopped=suspended.processes)

    def save() -> None:
        notes.jobs = {
            id_: _Suspended(
                session=to_suspend[id_].session_id,
                is_left_over=to_suspend[id_].has_ended,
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
        # The file cannot be written. No more processes are stopped, since after a crash nobody
        # would know to continue them. Each job that may have a process is reported as running.
        logger.error("background jobs are not suspended: %s", refusal.message)
        for job in jobs:
            if progress[job.id].is_found or not job.has_ended:
                progress[job.id].runs_on = True
    outcomes = (_outcome(job, progress[job.id]) for job in jobs)
    return [outcome for outcome in outcomes if outcome]


def _outcome(job: Job, progress: Progress) -> JobOutcome | None:
    """Return whether a job was suspended, or None if it has no process left."""
    # An ended job's processes are found by a mark in their environment, and a running job's from
    # its pid. A running job with no pid is another plugin's, so finding nothing proves nothing.
    could_be_searched = job.has_ended or job.pid
    has_no_process = not (progress.is_found or progress.runs_on)
    if could_be_searched and has_no_process:
        return None
    is_suspended = progress.is_found and not progress.runs_on
    return JobOutcome(session_id=job.session_id, label=job.label, is_suspended=is_suspended)


def _end_or_continue(path: Path, halted: set[SessionId] | None) -> None:
    """Deal with the suspended jobs in the file of a dsh that has ended.

    Its jobs are ended, as they are when it exits in good order. Processes that a finished command
    left running are continued instead, unless their session is among the `halted`. If that is None,
    every session counts as halted.
    """
    notes = _read(path)
    if pids.is_earlier_boot(notes.space):
        notes.jobs = {}  # The restart has ended the processes, and others may have their pids.
    elif notes.space != pids.space():
        return  # The pids are another machine's or container's, so cannot be signalled from here.
    for id_, job in list(notes.jobs.items()):
        is_still_halted = halted is None or job.session in halted
        if not (job.is_left_over and is_still_halted):
            job_processes.continue_processes(
                notes.jobs.pop(id_).processes, then_terminate=not job.is_left_over
            )
    with suppress(Refusal):
        _write(path, notes)


async def end_with_dsh(home: Path, process: ProcessId) -> None:
    """End this dsh's suspended jobs as it exits.

    Processes that outlived their command stay suspended, until `release_orphans` continues them.
    """
    await to_thread.run_sync(_end_or_continue, _path(home, process), None)


async def release_orphans(home: Path, store: Store, own: ProcessId) -> None:
    """End or continue the suspended jobs of every dsh that has ended. `own` is this process."""

    def halted(tx: Transaction, ids: set[SessionId]) -> set[SessionId]:
        holds = Holds(tx)
        found = set()
        for session in roster.by_ids(tx, ids).values():
            # The session has no open turn, since its dsh has ended.
            hold = holds.on_any_turn(session)
            if hold and hold.halts:
                found.add(session.id)
        return found

    paths = [each for each in (home / DIRECTORY).glob("*.json") if each.stem != own]
    living = await store.read(processes.not_known_to_have_ended) if paths else set()
    for path in (each for each in paths if each.stem not in living):
        owners = {job.session for job in _read(path).jobs.values()}
        await to_thread.run_sync(_end_or_continue, path, await store.read(halted, owners))
