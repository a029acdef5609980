"""Starts the jobs that are due, stops those that no longer are, and retries those that fail."""

import logging
from collections import defaultdict

import anyio

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.jobs import (
    catching_up,
    checking,
    closing,
    due,
    merging,
    preparing,
    reviewing,
    starting,
    task_job,
)
from dsh_switchboard.features.teams.jobs.due import Job
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing.line import Line

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 300
# Another process can die, and leave its jobs to this one, with no change in the store.
_RECHECK_SECONDS = 5
# This pause lets a burst of changes pass before the store is read again.
_CALM_SECONDS = 0.01
# This topic of the change feed wakes the loop in `run` when one of its jobs has ended.
_JOB_ENDED = "jobs"
_JOB_OF_STAGE = {
    "checking": checking.check,
    "in-review": reviewing.ask_for_review,
    "merging": merging.merge,
}


async def _do(hub: Hub, job: Job) -> None:
    # A kill may have cut off a move of the branch, and these jobs must know where the branch is.
    # The lock also has tasks join the merge queue in the order in which their jobs were started.
    loaded = None
    if job.kind in ("merging", "upstream", "end"):
        line = Line.of(job.team)
        async with line.moving:
            await merging.settle_reservation(hub, job.team)
            if job.kind == "merging":
                loaded = await hub.store.read(task_job.load, hub, job)
    elif job.kind in _JOB_OF_STAGE:
        loaded = await hub.store.read(task_job.load, hub, job)
    if job.kind == "copy":
        await preparing.prepare_copy(hub, job.team, job.subject)
    elif job.kind == "start":
        await starting.check_start(hub, job)
    elif job.kind == "upstream":
        await catching_up.merge_upstream(hub, job)
    elif job.kind == "end":
        await closing.remove_copies(hub, job.team)
    elif loaded:
        await _JOB_OF_STAGE[job.kind](loaded)


async def _try_until_done(hub: Hub, job: Job, lane: anyio.Lock) -> None:
    """Try a job until it succeeds or is cancelled. Meanwhile the team's status gives the error.

    `lane` is the lock on the copy that the job uses. It is free between the tries, so a lasting
    error holds up none of the jobs behind it.
    """
    pause = FIRST_RETRY_SECONDS
    while True:
        try:
            async with lane:
                return await _do(hub, job)
        except SwitchboardError as error:
            trouble = error.message
        except Exception as error:
            logger.exception("team=%s job=%s failed", job.team, job.kind)
            trouble = f"Switchboard failed with {type(error).__name__}. See switchboard.log."
        await hub.store.write(teams.note_trouble, job.team, job.subject, trouble)
        await anyio.sleep(pause)
        pause = min(pause * 2, _LONGEST_RETRY_SECONDS)


async def run(hub: Hub) -> None:
    """Run this process's jobs for as long as the process lives."""
    running: dict[Job, anyio.CancelScope] = {}
    lanes: defaultdict[tuple[str, str], anyio.Lock] = defaultdict(anyio.Lock)

    async def carry_out(job: Job) -> None:
        with running[job]:
            await _try_until_done(hub, job, lanes[job.team, job.lane])
        # The job has succeeded or is no longer due, so any error of its earlier tries is cleared.
        await hub.store.write(teams.note_trouble, job.team, job.subject, None)
        del running[job]
        hub.store.feed.publish([_JOB_ENDED])

    with hub.store.feed.subscribe("team:", "pauses", _JOB_ENDED) as changes:
        async with anyio.create_task_group() as tasks:
            while True:
                ran_before = set(running)
                due_now, has_work = await hub.store.read(due.for_process, hub.process.id)
                for job in running.keys() - due_now:
                    running[job].cancel()
                # A job that ended during the read may still look due, and must not start again.
                for job in sorted(due_now - ran_before, key=lambda job: job.due_since):
                    if job.kind == "end" and any(each.team == job.team for each in running):
                        continue  # The copies go only once nothing is at work in them.
                    running[job] = anyio.CancelScope()
                    tasks.start_soon(carry_out, job)
                if not running:
                    lanes.clear()
                await anyio.sleep(_CALM_SECONDS if has_work else 0)
                await changes.wait(_RECHECK_SECONDS if has_work else None)
