"""What the jobs on a task share: reading the task as a change to land, and saving the outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs, tasks
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import sending_back
from dsh_switchboard.features.teams.jobs.branch_log import git_for
from dsh_switchboard.features.teams.jobs.due import Job, commands_of
from dsh_switchboard.features.teams.members import CAPTAIN, Member
from dsh_switchboard.features.teams.tasks import Task, attempts, submissions
from dsh_switchboard.features.teams.tasks.attempts import Attempt
from dsh_switchboard.features.teams.tasks.history import Rejection
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing import contents
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import Change, SentBack, Submission
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class TaskJob:
    """A job on one stage of a task, with all that it needs from the store."""

    hub: Hub
    due: Job
    """The job as `jobs.due` found it, which names the task, its stage and its attempt."""
    attempt: Attempt
    change: Change
    submission: Submission
    git: BranchGit | None
    """The team's branch, if it is isolated."""
    reviewer: Member | None
    report: runs.Report | None
    """In a run, what was said of the task as it was handed in, other than that it is done."""
    holder_has_the_work: bool
    """Whether the holder's copy still has the attempt's work, as far as the store knows."""

    def current_task(self, tx: Transaction) -> tuple[Snapshot, Task] | None:
        """Read the team and the task again, or return None if it has left this stage or attempt."""
        return _read_task(tx, self.due)

    async def save_with(
        self, submission: Submission, record: Callable[[Snapshot, Task], None]
    ) -> bool:
        """Store the submission, and call `record` with the team and the task, in one transaction.

        If the task has left this stage or attempt in the meantime, do neither, and return False.
        """

        def write(tx: Transaction) -> bool:
            current = self.current_task(tx)
            if current is None:
                return False
            snapshot, task = current
            submissions.save_findings(tx, task, self.due.attempt, submission)
            record(snapshot, task)
            return True

        return await self.hub.store.write(write)

    async def save(self, submission: Submission) -> bool:
        """Store the submission as it stands so far, unless the task has moved on."""
        return await self.save_with(submission, lambda _snapshot, _task: None)

    async def send_back(self, event: Rejection, outcome: SentBack) -> None:
        def record(snapshot: Snapshot, task: Task) -> None:
            sending_back.send_back(snapshot, THE_SCHEDULER, task, event, outcome.evidence)

        await self.save_with(outcome.submission, record)


def _read_task(tx: Transaction, job: Job) -> tuple[Snapshot, Task] | None:
    team = teams.get(tx, job.team)
    task = tasks.get(tx, team, job.subject)
    if task.stage != job.kind or attempts.require_current(tx, task).number != job.attempt:
        return None
    snapshot = Snapshot(tx, team)
    # What a job finds with checks or a setup that have since been corrected does not count.
    return (snapshot, task) if commands_of(snapshot, task) == job.commands else None


def is_last(team: teams.Team) -> bool:
    """Return whether only one task is left. One that has failed counts, as it may be retried."""
    return team.open_count + team.counts.get("failed", 0) <= 1


def load(tx: Transaction, hub: Hub, job: Job) -> TaskJob | None:
    """Read all that a job needs, or return None if its task has left that stage or attempt."""
    current = _read_task(tx, job)
    if current is None:
        return None
    snapshot, task = current
    team, texts = snapshot.team, tasks.texts(tx, task)
    submission = submissions.of_staged(tx, task)
    run, attempt = snapshot.run, attempts.require_current(tx, task)
    report = runs.task(tx, team.id, task.number).report if run else None
    change = Change(
        id=task.id,
        attempt=job.attempt,
        title=task.title,
        description=texts.description,
        summary=texts.output or "",
        trailers=contents.trailers(team.name, task.id),
        directory=Path(submission.directory),
        asked_at=task.created_at,
        own_checks=texts.checks,
        branch_checks=team.checks,
        # A captain may have written the plan, and so cannot have this from it for its own work.
        tests_may_change=texts.tests_may_change and attempt.member != CAPTAIN,
        is_last=is_last(team),
        needs_verdict=run.rules.review if run else task.reviewer is not None,
        may_be_empty=run is None or report == "nothing-to-change",
        had_conflicts=submissions.left_conflicts(tx, task, job.attempt),
        merges=snapshot.merge_of(task.number),
    )
    return TaskJob(
        hub=hub,
        due=job,
        attempt=attempt,
        change=change,
        submission=submission,
        git=git_for(hub, snapshot.branch) if snapshot.branch else None,
        reviewer=snapshot.reviewer_of(task),
        report=report,
        holder_has_the_work=sending_back.holder_with_the_work(snapshot, task) is not None,
    )
