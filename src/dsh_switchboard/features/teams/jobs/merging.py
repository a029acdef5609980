"""The job of the stage `merging`: giving a task to the merge queue, and recording what it answers.

A landing and the completion of its task are one transaction. The move of the branch is reserved in
the store first, so that after a kill `settle_reservation` can find out whether it was made.
"""

from dataclasses import dataclass

from dsh_switchboard.core.text import some_of
from dsh_switchboard.features.teams import branches, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.branches import Reservation
from dsh_switchboard.features.teams.diagnosis import guard_summary
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import sending_back, stages
from dsh_switchboard.features.teams.jobs.branch_log import git_for
from dsh_switchboard.features.teams.jobs.task_job import TaskJob, is_last
from dsh_switchboard.features.teams.tasks import Task, attempts, history, submissions
from dsh_switchboard.features.teams.tasks.history import Rejection
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.domains import edit_rules
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing import queue, updating
from dsh_switchboard.services.landing.changes import NeedsVerdict, SentBack, Submission
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class _QueueCaller:
    """Answers the merge queue's questions about one task. See `queue.Caller`."""

    job: TaskJob

    async def objection_to(self, paths: list[str]) -> str | None:
        return await self.job.hub.store.read(self._foreign_files_among, paths)

    def _foreign_files_among(self, tx: Transaction, paths: list[str]) -> str:
        """Say which of these files belong to a domain that the attempt's agent may not edit."""
        attempt = self.job.attempt
        project = Snapshot(tx, teams.get(tx, attempt.team)).project or ""
        agent = roster.find(tx, attempt.session) if attempt.session else None
        lineage = [each.id for each in roster.lineage(tx, agent)] if agent else []
        # `whose` gives the rest of a sentence, which names the domain and its owner.
        return "\n".join(
            f"It changes {some_of(files)}. That {edit_rules.whose(tx, domain)} Take the change out."
            for domain, files in edit_rules.foreign(tx, project, lineage, paths)
        )

    async def is_last(self) -> bool:
        return is_last(await self.job.hub.store.read(teams.get, self.job.attempt.team))

    async def note_wait(self, reason: str | None) -> None:
        due = self.job.due
        await self.job.hub.store.write(teams.note_trouble, due.team, due.subject, reason)

    async def reserve(self, candidate: str, submission: Submission) -> bool:
        attempt = self.job.attempt
        move = Reservation(attempt.task, attempt.number, candidate)

        def store_reservation(snapshot: Snapshot, _task: Task) -> None:
            branches.reserve(snapshot.tx, attempt.team, move)

        await settle_reservation(self.job.hub, attempt.team)  # The last move may have failed.
        return await self.job.save_with(submission, store_reservation)

    async def note_landed(self) -> None:
        await self.job.hub.store.write(_record_landing, self.job.attempt.team)

    async def note_needs_no_commit(self, submission: Submission) -> None:
        await self.job.save_with(submission, _complete_with_no_commit)


def _queue_for(job: TaskJob) -> queue.Queue:
    assert job.git
    return queue.Queue(Checker.of(job.hub), job.git, _QueueCaller(job))


async def try_before_review(job: TaskJob, submission: Submission) -> None:
    """Have the guard judge a task before its reviewer does, so that one review is enough."""
    tried = await _queue_for(job).try_out(job.change, submission)
    if isinstance(tried, SentBack):
        await _send_back(job, tried)
    else:
        await _ask_for_review(job, tried)


async def _ask_for_review(job: TaskJob, submission: Submission) -> None:
    def record(snapshot: Snapshot, task: Task) -> None:
        findings = submission.findings
        if findings and findings.needs_verdict:
            stages.ask_for_verdict(
                snapshot, task, guard_summary.names_of_changed(findings.changed_tests)
            )
        else:
            stages.begin_review(snapshot, task)

    await job.save_with(submission, record)


async def merge(job: TaskJob) -> None:
    outcome = await _queue_for(job).land(job.change, job.submission)
    # A landing is recorded by now. With None, the task has left this stage.
    if isinstance(outcome, SentBack):
        await _send_back(job, outcome)
    elif isinstance(outcome, NeedsVerdict):
        await _ask_for_review(job, outcome.submission)


def _complete_with_no_commit(snapshot: Snapshot, task: Task) -> None:
    why = "It changed nothing, so there is no commit."
    stages.pass_stage(snapshot, THE_SCHEDULER, task, "landed", why)


async def _send_back(job: TaskJob, outcome: SentBack) -> None:
    """Send a task back. If its holder is to mend it, first merge the branch into that copy."""

    def goes_on_in_its_copy(tx: Transaction) -> bool:
        current = job.current_task(tx)
        return current is not None and sending_back.would_return_to_its_copy(*current)

    assert job.git
    event: Rejection = "merge-failed" if outcome.is_behind else "check-failed"
    if outcome.is_behind and await job.hub.store.read(goes_on_in_its_copy):
        await job.git.current_head()  # Other tasks may have landed while this one was judged.
        outcome = await updating.update_copy(job.git, job.change, outcome)
    await job.send_back(event, outcome)


async def settle_reservation(hub: Hub, team_id: str) -> None:
    """If a move of the branch was cut off, find out whether it was made, and record that.

    The caller must hold `Line.moving`, or the move could be one that is still being made.
    """
    reservation = await hub.store.read(branches.reservation, team_id)
    if reservation is None:
        return
    git = git_for(hub, await hub.store.read(branches.get, team_id))
    if await queue.has_landed(git, reservation.commit):
        await hub.store.write(_record_landing, team_id)
    else:
        await hub.store.write(branches.clear_reservation, team_id)


def _record_landing(tx: Transaction, team_id: str) -> None:
    """Record that the reserved move has been made, and complete its task."""
    move = branches.reservation(tx, team_id)
    if move is None:
        return
    team = teams.get(tx, team_id)
    task = tasks.get(tx, team, f"t{move.task}")
    submissions.note_landed(tx, task, move.attempt, move.commit)
    branches.note_landing(tx, team_id, move.task, move.commit)
    branches.clear_reservation(tx, team_id)
    if task.stage == "merging" and attempts.require_current(tx, task).number == move.attempt:
        stages.pass_stage(Snapshot(tx, team), THE_SCHEDULER, task, "landed", move.commit)
    else:
        # The task was rejected or cancelled while the branch moved. Its commit is there even so.
        history.add(tx, task, "landed", THE_SCHEDULER, move.commit)
