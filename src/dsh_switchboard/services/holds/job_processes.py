"""Finding all the processes that a shell command has started, and stopping and continuing them.

This is the operating system's side of `background_jobs`. A stopped process is frozen, not ended.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from dsh_switchboard.host.holds import JOB_VARIABLE, Job
from dsh_switchboard.services.sessions import pids
from dsh_switchboard.store.engine import FILE_NAME

KnownProcess = tuple[int, int | None]
"""A process id, and a stamp of its start that tells it from a later process with that id."""

# A process can start another just before it stops, so the search is repeated until it finds none.
_SEARCHES_AT_MOST = 20
_STOP_SECONDS = 0.5
"""How long to wait for signalled processes to show as stopped."""
_ENDED = (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
_STOPPED = (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP)


@dataclass
class Progress:
    """How far the suspension of one job has come."""

    stopped: list[KnownProcess] = field(default_factory=list)
    """The processes that we stopped, each before its children."""
    is_found: bool = False
    """Whether any living process of the job was found."""
    runs_on: bool = False
    """Whether some process of the job could not be stopped."""


def _search(jobs: list[Job]) -> list[list[tuple[str, psutil.Process]]]:
    """Return the jobs' processes by generation, parents first, each with its job's id.

    A process belongs to a job if it has the job's id in its environment, is in the job's Unix
    session, or descends from such a process. Each of the three tests finds some that the others
    miss.
    """
    ids = {job.id for job in jobs}
    job_of_first_pid = {job.pid: job.id for job in jobs if job.pid}
    owners: dict[int, str] = {}
    children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            children[process.ppid()].append(process)
            unix_session = os.getsid(pid) if hasattr(os, "getsid") else pid
            owner = (
                job_of_first_pid.get(pid)
                or job_of_first_pid.get(unix_session)
                or process.environ().get(JOB_VARIABLE)
            )
            if owner in ids:
                owners[pid] = owner
    return _by_generation(children, owners)


def _by_generation(
    children: dict[int, list[psutil.Process]], owners: dict[int, str]
) -> list[list[tuple[str, psutil.Process]]]:
    """Walk the process tree from its roots, and list the jobs' processes one generation at a time.

    `children` is keyed by the parent's pid, and is used up by the walk. `owners` has the job's id
    for each pid that is known to be a job's. Any other process belongs to its parent's job.
    """
    generations: list[list[tuple[str, psutil.Process]]] = []
    all_pids = {each.pid for group in children.values() for each in group}
    generation: list[tuple[str | None, psutil.Process]] = [
        (None, each)
        for parent, group in children.items()
        for each in group
        if parent not in all_pids or parent == each.pid
    ]
    while generation:
        # Settle each process's job, keep those that have one, and step down to their children.
        generation = [(owners.get(each.pid, inherited), each) for inherited, each in generation]
        generations.append([(owner, each) for owner, each in generation if owner])
        generation = [
            (owner, child) for owner, each in generation for child in children.pop(each.pid, ())
        ]
    return [each for each in generations if each]


def _status(process: psutil.Process) -> str:
    try:
        return process.status()
    except psutil.NoSuchProcess:
        return psutil.STATUS_DEAD
    except psutil.Error:
        return psutil.STATUS_RUNNING


def _has_stopped(process: psutil.Process, deadline: float) -> bool:
    """Wait until a signalled process has stopped or ended, and say whether it did or will."""
    while (status := _status(process)) not in (*_STOPPED, *_ENDED):
        if time.monotonic() > deadline:
            # A process that waits for a disk or a processor stops before it does anything more.
            return status in (psutil.STATUS_DISK_SLEEP, psutil.STATUS_RUNNING)
        time.sleep(0.001)
    return True


def _has_open(process: psutil.Process, path: Path) -> bool:
    try:
        return any(each.path.startswith(str(path)) for each in process.open_files())
    except psutil.Error:
        return False


def suspend(
    jobs: list[Job], progress: dict[str, Progress], home: Path, save: Callable[[], None]
) -> None:
    """Stop the jobs' processes, and note the result in `progress`, by job id.

    `save` is called before any process is signalled, so that a crash forgets none. A parent is
    stopped before its children, or a shell would take their stop for a Ctrl-Z. A process that is
    already stopped is left alone, and so is not continued later either.
    """
    seen: set[int] = set()
    store = (home / FILE_NAME).resolve()
    for _ in range(_SEARCHES_AT_MOST):
        unseen = [
            [(owner, process) for owner, process in generation if process.pid not in seen]
            for generation in _search(jobs)
        ]
        if not any(unseen):
            return
        for generation in filter(None, unseen):
            seen.update(process.pid for _, process in generation)
            active = []
            for owner, process in generation:
                status = _status(process)
                progress[owner].is_found |= status not in _ENDED
                if status not in (*_STOPPED, *_ENDED):
                    active.append((progress[owner], process))
                    stamped = (process.pid, pids.born(process.pid))
                    if stamped not in progress[owner].stopped:
                        progress[owner].stopped.append(stamped)
            save()
            _stop(active, store)
    # These jobs start new processes faster than they can be stopped.
    for generation in unseen:
        for owner, _process in generation:
            progress[owner].runs_on = True


def _stop(active: list[tuple[Progress, psutil.Process]], store: Path) -> None:
    """Signal these processes, and mark the job of each one that does not stay stopped."""
    signalled = []
    for job, process in active:
        try:
            process.suspend()
            signalled.append((job, process))
        except psutil.AccessDenied:  # It runs as another user, as under sudo.
            job.runs_on = True
        except psutil.NoSuchProcess:
            continue
    deadline = time.monotonic() + _STOP_SECONDS
    for job, process in signalled:
        job.runs_on |= not _has_stopped(process, deadline)
        # A process with the store open may hold its write lock. If it stayed frozen, nobody could
        # write to the store to lift the halt, so it is continued.
        if _has_open(process, store):
            job.runs_on = True
            with suppress(psutil.Error):
                process.resume()


def continue_processes(stopped: Iterable[KnownProcess], *, then_terminate: bool = False) -> None:
    """Continue these processes, children first. With `then_terminate`, also ask each to end."""
    for pid, stamp in reversed(list(stopped)):
        if stamp is None or pids.born(pid) != stamp:
            continue  # The process has ended, and its pid may be another's by now.
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if then_terminate:
                process.terminate()
            process.resume()
