"""The job of the stage `checking`, which passes the handed-in work to `services.landing.intake`."""

from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import follow_ups, sending_back, stages
from dsh_switchboard.features.teams.jobs import merging
from dsh_switchboard.features.teams.jobs.task_job import TaskJob
from dsh_switchboard.features.teams.tasks import Task, history, submissions, transitions
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import intake
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import NeedsVerdict, SentBack


async def check(job: TaskJob) -> None:
    checker = Checker.of(job.hub)
    if job.git is None:  # The team is not isolated, so the work is in a checkout of the person's.
        outcome = await intake.examine_in_checkout(checker, job.change)
    elif _is_copy_lost(job, job.git):
        await job.save_with(job.submission, sending_back.wait_for_lost_copy)
        return
    elif job.report == "failed":
        await _keep_work_and_fail(job, job.git)
        return
    else:
        outcome = await intake.examine(checker, job.git, job.change)
    if isinstance(outcome, SentBack):
        await _turn_down(job, outcome)
        return
    if isinstance(outcome, NeedsVerdict) and job.git:
        await job.save(outcome.submission)  # The checks may be cut off, and the work is known then.
        await merging.try_before_review(job, outcome.submission)
        return

    def pass_to_next_stage(snapshot: Snapshot, task: Task) -> None:
        if isinstance(outcome, NeedsVerdict):
            stages.begin_review(snapshot, task)
        elif snapshot.branch:
            transitions.queue_for_merge(snapshot.tx, snapshot.team, task)
        else:
            stages.pass_stage(snapshot, THE_SCHEDULER, task, "checked")

    await job.save_with(outcome.submission, pass_to_next_stage)


async def _turn_down(job: TaskJob, outcome: SentBack) -> None:
    """Send the work back. In a run, work that changes nothing for the second time fails instead."""

    def record(snapshot: Snapshot, task: Task) -> None:
        is_empty = outcome.submission.is_empty and not job.change.may_be_empty
        is_repeat = task.failures and submissions.was_empty_before(
            snapshot.tx, task, job.due.attempt
        )
        if is_empty and is_repeat and not snapshot.has_dearer_model(task):
            words = job.change.summary or "(nothing)"
            _fail(snapshot, task, f"It changed nothing. Its agent said: {words}")
        else:
            sending_back.send_back(snapshot, THE_SCHEDULER, task, "check-failed", outcome.evidence)

    await job.save_with(outcome.submission, record)


async def _keep_work_and_fail(job: TaskJob, git: BranchGit) -> None:
    """Keep the work of a run's agent that cannot go on. The task moves up a model, or fails."""
    kept = await intake.commit_work(git, git.copy(job.change.directory), job.change)
    objection = kept.evidence if isinstance(kept, SentBack) else None

    def record(snapshot: Snapshot, task: Task) -> None:
        # The person must learn what stood in its way, and what is in the work that they may accept.
        why = job.change.summary
        setbacks = history.setbacks(snapshot.tx, task, most=1) if task.failures else []
        if objection:
            why += f"\n(About the work that it has left: {objection})"
        elif setbacks:
            why += f"\n(It had been turned down: {setbacks[0].text})"
        if snapshot.has_dearer_model(task):
            sending_back.send_back(snapshot, THE_SCHEDULER, task, "gave-up", why)
        else:
            _fail(snapshot, task, why)

    await job.save_with(kept.submission if isinstance(kept, SentBack) else kept, record)


def _fail(snapshot: Snapshot, task: Task, why: str) -> None:
    move = transitions.report(snapshot.tx, snapshot.team, THE_SCHEDULER, task, "failed", why)
    follow_ups.announce(snapshot.tx, snapshot.team, move)


def _is_copy_lost(job: TaskJob, git: BranchGit) -> bool:
    """Return whether the copy with the work has been removed, even if a new one is there by now."""
    return not (job.holder_has_the_work and git.copy(job.change.directory).exists)
