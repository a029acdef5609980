"""Making a team's copies ready for work, and removing them without losing any."""

from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.integration import branches, submissions
from dsh_switchboard.features.teams.integration.branches import Branch
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import branch_words, wording
from dsh_switchboard.features.teams.scheduler import dispatch
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.presence import processes
from dsh_switchboard.services.workspaces import commands
from dsh_switchboard.services.workspaces.copies import Copy, remove_tree
from dsh_switchboard.store import Transaction

REMOVAL_SECONDS = 30
_SETUP_SECONDS = 3600
_SETUP_OUTPUT = 300


async def make_ready(hub: Hub, branch: Branch, copy: Copy, commit: str) -> None:
    """Whatever the copy held is gone, so keep that first if it may be somebody's work."""
    if await copy.ensure(commit):
        try:
            await copy.reset(commit)
        except Refusal as refusal:
            if refusal.reason != "git-failed":
                raise
            await to_thread.run_sync(remove_tree, copy.path)
            await copy.ensure(commit)
    if not copy.is_set_up and (failure := await set_up(hub, branch, copy)):
        raise Refusal("check-failed", failure)


async def set_up(hub: Hub, branch: Branch, copy: Copy) -> str | None:
    """Run the team's setup, if it has one. Returns what went wrong."""
    if branch.setup is None:
        return None
    result = await commands.run(
        hub,
        branch.setup,
        copy.directory,
        root=copy.root,
        readable=branch.repository.readable,
        seconds=_SETUP_SECONDS,
    )
    if not result.passed:
        return f"the setup {result.summary}: {result.output[-_SETUP_OUTPUT:]}"
    await copy.mark_set_up()
    return None


async def current_head(hub: Hub, branch: Branch) -> tuple[str, str | None]:
    """The head, which the person may have moved or deleted, and where it is checked out."""
    refs = branch.refs(hub.host)
    commit, checkout = await refs.branch(branch.name)
    if commit is None:
        await refs.move(branch.ref, branch.head, None, "Restore the team's branch")
    elif commit != branch.head:
        if not await refs.contains(commit, branch.head):
            await refs.git(
                "update-ref", f"{branch.own_refs}/dropped-{branch.head[:8]}", branch.head
            )
        await hub.store.write(branches.set_head, branch, commit)
    return branch.head, checkout


async def _keep_work(branch: Branch, copy: Copy) -> None:
    await copy.keep_work(f"{branch.own_refs}/{copy.root.name}", branch.head)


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
        dispatch.summon(Snapshot(tx, teams.get(tx, team_id)), member, text)

    if (begun := await hub.store.write(begin)) is None:
        return
    branch, member, task, commit = begun
    copy = branch.copy_of(hub.host, member)
    if copy.exists:
        await _keep_work(branch, copy)
    await make_ready(hub, branch, copy, commit)
    await hub.store.write(finish)


async def remove_all(hub: Hub, team_id: str) -> None:
    """A copy whose work cannot be kept stays, and this says why."""
    branch = await hub.store.read(branches.get, team_id)
    pool, refs = Path(branch.pool), branch.refs(hub.host)
    if not Path(branch.repository.git_dir).is_dir():
        await hub.store.write(branches.close, branch, [])
        return
    left_over = [str(each) for each in pool.glob("*/left-over-*")]
    for path in pool.glob("*/work"):
        copy = Copy(hub.host, branch.repository, path)
        if copy.exists:
            await _keep_work(branch, copy)
        elif path.is_dir() and any(path.iterdir()):
            left_over.append(str(path))
    commit, _ = await refs.branch(branch.name)
    if commit is None and branch.head != branch.base:
        await current_head(hub, branch)
    await _drop_what_landed(hub, branch)
    for folder in pool.glob("*/*") if left_over else [pool]:
        if str(folder) not in left_over:
            await to_thread.run_sync(remove_tree, folder)
    await hub.store.write(branches.close, branch, await refs.names(branch.own_refs) + left_over)


async def _drop_what_landed(hub: Hub, branch: Branch) -> None:
    def completed(tx: Transaction) -> set[str]:
        team = teams.get(tx, branch.team)
        return {task.id for task in tasks.in_status(tx, team, ["completed"], tasks.LIMIT)}

    spent, refs = {"landing", *await hub.store.read(completed)}, branch.refs(hub.host)
    names = await refs.names(branch.own_refs)
    await refs.delete([each for each in names if each.rpartition("/")[2].split("-")[0] in spent])


async def wait_until_removed(hub: Hub, team_id: str) -> str | None:
    """What to say of an ended team's branch and copies. None if it had none."""

    def closed(tx: Transaction) -> bool | None:
        branch = branches.of(tx, team_id)
        if branch is None or branch.closed_at:
            return True
        return None if any(each.home for each in processes.alive(tx)) else False

    def describe(tx: Transaction, is_closed: bool) -> str | None:
        summary = branch_words.summary(tx, branches.of(tx, team_id))
        later = " Its copies are removed as soon as a running dsh has kept their unfinished work."
        return summary and summary + ("" if is_closed else later)

    is_closed = await hub.store.wait_for(closed, teams.topic_of(team_id), seconds=REMOVAL_SECONDS)
    return await hub.store.read(describe, bool(is_closed))
