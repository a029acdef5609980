"""The stages before the queue: taking in a holder's work, checking it, and asking for review."""

from contextlib import suppress
from pathlib import Path

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line, some_of
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.diagnosis.member_causes import condition
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, stages
from dsh_switchboard.features.teams.jobs import checks, copies
from dsh_switchboard.features.teams.jobs.due import TaskJob
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.tasks import Task, transitions
from dsh_switchboard.features.teams.tasks.history import Event
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces import changes, installation
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.git import Git, readable_name

_DIFF_CHARACTERS = 30_000


async def turn_down(job: TaskJob, event: Event, evidence: str) -> None:
    await job.conclude(
        lambda now, task: stages.turn_down(now, THE_SCHEDULER, task, event, evidence)
    )


async def check(job: TaskJob) -> None:
    hub, submission, branch = job.hub, job.submission, job.branch
    place: Path | Copy = Path(submission.directory)
    required = job.checks
    if branch:
        place = branch.copy_of(hub.host, job.holder)
        if job.holder.wants_copy or not place.exists:
            await job.conclude(stages.wait_for_copy)
            return
        if fault := await _take_in(job, branch, place):
            await turn_down(job, "check-failed", fault)
            return
        # The copy's head is newer than the task as soon as another task has landed.
        required = [checks.newer_than(submission.base, each) for each in required]
    elif job.task.reviewer:
        with suppress(Refusal):  # Without git or a sandbox, the reviewer looks for itself.
            submission.diff = await _diff_in_place(job)
    root = projects.checkout_root(submission.directory)
    submission.results = await checks.run_all(hub, required, place, job.task.created_at, root)
    failure, note = checks.first_failure(submission.results), None
    if failure and await _may_need_new_setup(job, place, failure):
        # The setup is not run again here, since the holder may still be editing in this copy.
        submission.results.remove(failure)
        note = "It changes what the setup installs, so the merge queue runs its commands."
    elif failure:
        await turn_down(job, "check-failed", branch_summary.check_failed(failure, branch))
        return
    await job.conclude(lambda now, task: stages.go_on(now, THE_SCHEDULER, task, "checked", note))


async def _may_need_new_setup(job: TaskJob, place: Path | Copy, failure: checks.Stored) -> bool:
    """Whether a command may have failed only because the copy's installation predates the work."""
    has_setup = job.branch is not None and job.branch.setup is not None
    if not (has_setup and isinstance(place, Copy) and failure["type"] == "command"):
        return False
    return await installation.is_outdated(place)


async def _take_in(job: TaskJob, branch: Branch, copy: Copy) -> str | None:
    """Commit the holder's work and give it to the repository. Returns what is wrong with it."""
    submission, task = job.submission, job.task
    ref = f"{branch.own_refs}/{task.id}-{submission.attempt}"
    try:
        if worktrees := await changes.worktrees_in_the_way(copy):
            return branch_summary.worktrees_in_the_way(worktrees)
        commit = await changes.commit_all(copy, one_line(task.title, 160), branch.head)
        base = await copy.git("merge-base", commit, branch.head, *await _earlier_heads(job, branch))
        if marked := await changes.new_conflict_markers(copy, base, commit):
            return branch_summary.markers_left(marked, was_conflict=bool(submission.conflicts))
        submission.diff = await copy.git.diff(base, commit, longest=_DIFF_CHARACTERS)
        beside = await changes.side_work(copy, branch.head)
    except (Refusal, OSError) as error:
        if (trouble := copies.trouble_in_copy(error)) is None:
            raise
        return f"Your work could not be committed. {trouble}"
    submission.commit, submission.conflicts = commit if submission.diff else None, []
    submission.base = base
    if submission.commit:
        await changes.hand_in(copy, commit, ref, branch.head)
    if beside and (await _keep_side_work(branch, copy, list(beside), ref) or not submission.diff):
        return branch_summary.work_left_aside(list(beside.values()), is_all=not submission.diff)
    return None


async def _keep_side_work(branch: Branch, copy: Copy, commits: list[str], attempt_ref: str) -> bool:
    """Keep commits that were not handed in. Returns whether any is new since the last attempt."""
    task_prefix = attempt_ref.rpartition("-")[0]
    kept = await copy.refs.commits(f"{task_prefix}-*-*")
    earlier = {commit for ref, commit in kept.items() if not ref.startswith(f"{attempt_ref}-")}
    new = [commit for commit in commits if commit not in earlier]
    for commit in new:
        await changes.hand_in(copy, commit, f"{attempt_ref}-{commit[:8]}", branch.head)
    return bool(new)


async def _earlier_heads(job: TaskJob, branch: Branch) -> list[str]:
    """What the person has taken off the branch, which must not come back as part of this task."""
    return list((await branch.refs(job.hub.host).commits(f"{branch.dropped_prefix}*")).values())


async def _diff_in_place(job: TaskJob) -> str:
    """In a shared checkout this is all that has changed since the task was made, by anyone."""
    git = Git(job.hub.host.commands, Path(job.submission.directory))
    base = await git("rev-list", "--max-count=1", f"--before={iso(job.task.created_at)}", "HEAD")
    new = await git.paths("ls-files", "--others", "--exclude-standard")
    untracked = f"\nNot in git yet: {some_of([readable_name(each) for each in new])}" if new else ""
    return await git.diff(base or "HEAD", longest=_DIFF_CHARACTERS) + untracked


async def ask_for_review(job: TaskJob) -> None:
    place = f"The work is in {job.submission.directory}, which others share. Change nothing."
    if branch := job.branch:
        copy = branch.copy_of(job.hub.host, job.reviewer, "review")
        commit = job.submission.commit or branch.head
        failure = await copies.make_ready(job.hub, branch, copy, commit)
        place = f"{copy.directory} is a copy with this work, for you to read and run tests in."
        if failure:
            place += f" It is not set up, since {branch_summary.setup_stall(failure)}"

    def ask(snapshot: Snapshot, task: Task) -> None:
        reviewer = snapshot.reviewer_of(task)
        if reviewer.key != job.reviewer.key:
            return
        is_at_work = condition(snapshot, reviewer).code == "working"
        is_busy = is_at_work and snapshot.work_of(reviewer)
        text = wording.review_request(snapshot, task, place)
        sent = assignments.summon(snapshot, reviewer, text, "followup" if is_busy else "steer")
        transitions.note_review_request(snapshot.tx, snapshot.team, task, sent.id)

    await job.conclude(ask)
