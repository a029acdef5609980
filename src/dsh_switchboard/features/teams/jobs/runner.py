"""Starts the jobs that are due, stops those that no longer are, and retries those that fail."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable

import anyio

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.jobs import checking, closing, copies, merging
from dsh_switchboard.features.teams.jobs import due as jobs
from dsh_switchboard.features.teams.jobs.due import Job, TaskJob
from dsh_switchboard.services.hub import Hub

logger = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 1.0
_LONGEST_RETRY_SECONDS = 300
# Another process can die, and leave its jobs to this one, with no change in the store.
_RECHECK_SECONDS = 5
_CALM_SECONDS = 0.01
_STAGES: dict[str, Callable[[TaskJob], Awaitable[None]]] = {
    "checking": checking.check,
    "in-review": checking.ask_for_review,
    "merging": merging.land,
}


async def _do(hub: Hub, job: Job) -> None:
    if job.kind == "copy":
        await copies.prepare(hub, job.team, job.subject)
    elif job.kind == "end":
        await merging.settle_landing(hub, job.team)
        await closing.remove_copies(hub, job.team)
    elif loaded := await hub.store.read(jobs.load, hub, job):
        await _STAGES[job.kind](loaded)


async def _persist(hub: Hub, job: Job, lane: anyio.Lock) -> None:
    """Try a job for as long as it is due. Meanwhile the status says what is wrong.

    The lane is free between the tries, so a lasting error holds up none of the jobs behind it.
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
    running: dict[Job, anyio.CancelScope] = {}
    lanes: defaultdict[tuple[str, str], anyio.Lock] = defaultdict(anyio.Lock)

    async def carry_out(job: Job) -> None:
        with running[job]:
            await _persist(hub, job, lanes[job.team, job.lane])
        await hub.store.write(teams.note_trouble, job.team, job.subject, None)
        del running[job]
        hub.store.feed.publish(["jobs"])

    with hub.store.feed.subscribe("team:", "pauses", "jobs") as changes:
        async with anyio.create_task_group() as tasks:
            while True:
                known = set(running)
                due, has_work = await hub.store.read(jobs.due, hub.process.id)
                for job in running.keys() - due:
                    running[job].cancel()
                # A job that ended during the read may still have looked due to it.
                for job in sorted(due - known, key=lambda job: job.due_since):
                    running[job] = anyio.CancelScope()
                    tasks.start_soon(carry_out, job)
                if not running:
                    lanes.clear()
                await anyio.sleep(_CALM_SECONDS if has_work else 0)
                await changes.wait(_RECHECK_SECONDS if has_work else None)
