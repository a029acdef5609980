"""The job of the stage `in-review`: giving the reviewer a copy of the work, and asking it.

`notices.for_reviewers` has the words of the request.
"""

from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import summons
from dsh_switchboard.features.teams.jobs.task_job import TaskJob
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices import for_reviewers, for_run_agents
from dsh_switchboard.features.teams.tasks import Task, copies, transitions
from dsh_switchboard.services.landing import copies as landing_copies
from dsh_switchboard.services.landing.branch import beside


async def ask_for_review(job: TaskJob) -> None:
    prepared_for = job.reviewer
    if prepared_for is None:
        return  # The run's reviewer has been dismissed, and the next gets a job of its own.
    where_to_look = await _prepare_work_for_review(job, prepared_for)

    def ask(snapshot: Snapshot, task: Task) -> None:
        reviewer = snapshot.reviewer_of(task)
        if reviewer is None or reviewer.key != prepared_for.key:
            return  # The job is still due, and is done again for the new reviewer.
        is_working = member_causes.of(snapshot, reviewer).code == "working"
        # A reviewer that is in the middle of a task of its own gets the request after that turn.
        is_busy = is_working and bool(snapshot.work_of(reviewer))
        text = for_reviewers.request(snapshot, task, where_to_look)
        if reviewer.duty:
            text = for_run_agents.review(snapshot, reviewer, text)
        sent = summons.send(snapshot, reviewer, text, mode="followup" if is_busy else "steer")
        transitions.note_review_request(snapshot.tx, snapshot.team, task, sent.id)

    # The submission is unchanged. This calls `ask` only if the task is still in review, which it
    # may have left while the copy was being prepared.
    await job.save_with(job.submission, ask)


async def _prepare_work_for_review(job: TaskJob, reviewer: Member) -> str:
    """Make the work available to the reviewer, and return a sentence that says where it is.

    In an isolated team, the work is checked out in a copy beside the one in which the reviewer does
    its own tasks, so that those are not disturbed.
    """
    if job.git is None:
        return for_reviewers.in_shared_checkout(str(job.change.directory))
    branch = job.git.branch
    copy = job.git.copy(beside(copies.path_of(branch, reviewer), "review"))
    commit = job.submission.commit or branch.head
    failed_setup = await landing_copies.make_ready(branch, copy, commit)
    return for_reviewers.in_own_copy(copy.directory, failed_setup)
