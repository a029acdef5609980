"""The job of the stage `checking`: having landing examine what a holder has handed in."""

from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import sending_back, stages
from dsh_switchboard.features.teams.jobs.task_job import TaskJob
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import intake
from dsh_switchboard.services.landing.changes import NeedsVerdict, SentBack


async def check(job: TaskJob) -> None:
    checker = Checker.of(job.hub)
    if job.git is None:  # The team is not isolated, so the work is in a checkout of the person's.
        outcome = await intake.examine_in_checkout(checker, job.change)
    elif not (job.is_work_in_place and job.git.copy(job.change.directory).exists):
        await job.save_and_step(job.submission, sending_back.wait_for_lost_copy)
        return
    else:
        outcome = await intake.examine(checker, job.git, job.change)
    if isinstance(outcome, SentBack):
        await job.send_back("check-failed", outcome)
        return
    passed = outcome

    def pass_to_next_stage(snapshot: Snapshot, task: Task) -> None:
        if isinstance(passed, NeedsVerdict):
            stages.begin_review(snapshot, task, passed.note)
        else:
            stages.pass_stage(snapshot, THE_SCHEDULER, task, "checked", passed.note)

    await job.save_and_step(passed.submission, pass_to_next_stage)
