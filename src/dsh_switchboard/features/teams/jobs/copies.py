"""Making a team's copies ready for work, without losing any that they hold."""

import logging

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line, well_formed
from dsh_switchboard.features.teams import branches
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.tasks import Task, submissions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.workspaces import changes, installation
from dsh_switchboard.services.workspaces.commands import Result
from dsh_switchboard.services.workspaces.copies import Copy, remove_tree
from dsh_switchboard.store import Transaction

logger = logging.getLogger(__name__)


def trouble_in_copy(error: Refusal | OSError) -> str | None:
    """Return what is wrong, if the error comes from a copy's own files and not from the host."""
    if isinstance(error, OSError):
        return one_line(well_formed(str(error)), 600)
    return error.message if error.reason in ("git-failed", "write-failed") else None


async def move_to(copy: Copy, commit: str) -> None:
    """Put a copy at a commit. What it held is gone, so keep that first if it is somebody's work."""
    if await copy.ensure(commit):
        try:
            await copy.reset(commit)
        except (Refusal, OSError) as error:
            if trouble_in_copy(error) is None:
                raise
            await make_anew(copy, commit)


async def make_anew(copy: Copy, commit: str) -> None:
    await to_thread.run_sync(remove_tree, copy.path)
    await copy.ensure(commit)


async def make_ready(hub: Hub, branch: Branch, copy: Copy, commit: str) -> Result | None:
    """Put a copy at a commit and set it up there. Returns the setup's failure."""
    await move_to(copy, commit)
    return await installation.ensure(copy, branch.setup)


async def current_head(hub: Hub, branch: Branch) -> tuple[str, str | None]:
    """Return the head, which the person may have moved or deleted, and how they are using it."""
    refs = branch.refs(hub.host)
    commit, use = await refs.branch(branch.name)
    if commit is None:
        await refs.move(branch.ref, branch.head, None, "Restore the team's branch")
    elif commit != branch.head:
        if not await refs.contains(commit, branch.head):
            dropped = branch.dropped_prefix + branch.head[:8]
            await refs.git("update-ref", dropped, branch.head)
            await hub.store.write(branches.note_dropped, branch, dropped)
        await hub.store.write(branches.follow_head, branch, commit)
    return branch.head, use


async def keep_work(branch: Branch, copy: Copy) -> bool:
    """Save a copy's work as refs. Returns False if git cannot, and the files are all there is."""
    try:
        await changes.keep_work(copy, f"{branch.own_refs}/{copy.root.name}", branch.head)
    except (Refusal, OSError) as error:
        if trouble_in_copy(error) is None:
            raise
        logger.warning("team=%s copy=%s work=not-committed", branch.team, copy.root.name)
        return False
    return True


async def clear(branch: Branch, copy: Copy) -> None:
    """Make sure that nothing is lost when a holder's copy is next reset."""
    if copy.exists and not await keep_work(branch, copy):
        await to_thread.run_sync(copy.set_aside, copy.path)


async def prepare(hub: Hub, team_id: str, member_key: str) -> None:
    """Bring a member's copy to the branch's head, or make again one that it lost in mid-task."""

    def begin(tx: Transaction) -> tuple[Branch, Member, Task | None, str] | None:
        snapshot, branch = Snapshot(tx, teams.get(tx, team_id)), branches.get(tx, team_id)
        member = snapshot.members.get(member_key)
        if member is None or not (member.wants_copy or snapshot.has_lost_copy(member)):
            return None
        # From here on a kill cannot leave a new, empty copy to be handed in as the work.
        member_transitions.want_copy(tx, member)
        task = next(iter(snapshot.work_of(member)), None)
        last = submissions.of(tx, task) if task and task.failures else None
        return branch, member, task, (last and last.commit) or branch.head

    def finish(tx: Transaction) -> None:
        if task is None:
            member_transitions.mark_copy_ready(tx, member, commit)
            return
        member_transitions.mark_copy_in_use(tx, member)
        text = wording.copy_made_again(task, str(copy.directory))
        assignments.summon(Snapshot(tx, teams.get(tx, team_id)), member, text)

    if (begun := await hub.store.write(begin)) is None:
        return
    branch, member, task, commit = begun
    if task is None:
        # The person may have committed to the branch, perhaps to mend a setup that fails.
        commit, _ = await current_head(hub, branch)
    copy = branch.copy_of(hub.host, member)
    await clear(branch, copy)
    failure = await make_ready(hub, branch, copy, commit)
    await changes.forget_side_work(copy, commit)
    # A holder that has broken the setup needs its work back, in order to mend it.
    if failure and commit == branch.head:
        raise Refusal("check-failed", branch_summary.setup_stall(failure))
    await hub.store.write(finish)
