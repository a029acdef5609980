"""The job that makes a member's copy ready: for its next task, or again after it was removed."""

from contextlib import suppress
from dataclasses import dataclass

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import branches
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import summons
from dsh_switchboard.features.teams.jobs import closing
from dsh_switchboard.features.teams.jobs.branch_log import git_for
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices import for_members
from dsh_switchboard.features.teams.tasks import Task, attempts, copies, submissions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.closing import prune_refs
from dsh_switchboard.services.landing.copies import prepare_for_work
from dsh_switchboard.store import Transaction

TASKS_BETWEEN_PRUNES = 16
"""How often a run deletes the refs of the work that has landed."""


@dataclass(frozen=True)
class _Preparation:
    branch: Branch
    member: Member
    task: Task | None
    """The task that the member was working on when its copy was removed, if any."""
    start: str | None
    """The commit to start from, if not the head: work that was sent back, or a merge to finish."""


async def prepare_copy(hub: Hub, team_id: str, member_key: str) -> None:
    plan = await hub.store.write(_begin, team_id, member_key)
    if plan is None:
        return
    git = git_for(hub, plan.branch)
    if plan.task is None:
        # This brings `git.branch.head` up to date. The person may have committed to the branch,
        # perhaps to mend a setup that fails.
        await git.current_head()
    commit = plan.start or git.branch.head
    copy = git.copy(copies.path_of(plan.branch, plan.member))
    # Only a run's agents have a duty, and a run has no guest that could write the copy unasked.
    await prepare_for_work(git.branch, copy, commit, is_ours=plan.member.duty is not None)
    if plan.member.task and plan.member.task % TASKS_BETWEEN_PRUNES == 0:
        with suppress(Refusal):  # The end of the run deletes those refs in any case.
            await prune_refs(git, await hub.store.read(closing.landed_work, git.branch))

    def finish(tx: Transaction) -> None:
        snapshot = Snapshot(tx, teams.get(tx, team_id))
        member = snapshot.members.get(member_key)
        if member is None or not member.serving or member.place != plan.member.place:
            return  # The member has left in the meantime, and another may have taken its name.
        if branches.get(tx, team_id).setup != plan.branch.setup:
            return  # The setup has been corrected, so the copy stays wanted for the next job.
        state = snapshot.copy_of(member)
        if plan.task is None:
            copies.mark_ready(tx, state, commit)
        elif any(task.number == plan.task.number for task in snapshot.work_of(member)):
            copies.give_to(tx, state, attempts.require_current(tx, plan.task))
            summons.send(snapshot, member, for_members.copy_made_again(plan.task, copy.directory))
        else:  # The member has lost the task for which the copy was made again.
            copies.mark_touched(tx, state)

    await hub.store.write(finish)


def _begin(tx: Transaction, team_id: str, member_key: str) -> _Preparation | None:
    snapshot = Snapshot(tx, teams.get(tx, team_id))
    member = snapshot.members.get(member_key)
    if snapshot.branch is None or member is None or not snapshot.needs_copy(member):
        return None
    # The copy is marked as wanted until it is whole. If this job is killed, it is then due again,
    # and the half-made copy cannot be handed in as the member's work.
    copies.want_made_again(tx, snapshot.copy_of(member))
    task = next(iter(snapshot.work_of(member)), None)
    handed_in = submissions.latest_commit(tx, task) if task and task.failures else None
    merge = snapshot.merge_of(member.task) if member.duty == "task" else None
    return _Preparation(
        snapshot.branch, member, task, handed_in or (merge.draft if merge else None)
    )
