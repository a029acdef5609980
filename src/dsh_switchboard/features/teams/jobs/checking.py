"""The job of the stage `checking`, which passes the handed-in work to `services.landing.intake`."""

from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import sending_back, stages
from dsh_switchboard.features.teams.jobs.task_job import TaskJob
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import intake
from dsh_switchboard.services.landing.branch import BranchGit
from dsh_switchboard.services.landing.changes import NeedsVerdict, SentBack


async def check(job: TaskJob) -> None:
    checker = Checker.of(job.hub)
    if job.git is None:  # The team is not isolated, so the work is in a checkout of the person's.
        outcome = await intake.examine_in_checkout(checker, job.change)
    elif _is_copy_lost(job, job.git):
        await job.save_with(job.submission, sending_back.wait_for_lost_copy)
        return
    else:
        outcome = await intake.examine(checker, job.git, job.change, on_commit=job.save)
    if isinstance(outcome, SentBack):
        await job.send_back("check-failed", outcome)
        return

    def pass_to_next_stage(snapshot: Snapshot, task: Task) -> None:
        if isinstance(outcome, NeedsVerdict):
            stages.begin_review(snapshot, task, outcome.note)
        else:
            stages.pass_stage(snapshot, THE_SCHEDULER, task, "checked", outcome.note)

    await job.save_with(outcome.submission, pass_to_next_stage)


def _is_copy_lost(job: TaskJob, git: BranchGit) -> bool:
    """Return whether the copy with the work has been removed, even if a new one is there by now."""
    return not (job.holder_has_the_work and git.copy(job.change.directory).exists)
