"""Removing an ended team's copies, once the work in them has been kept."""

import re
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core.errors import OutcomeUnknown
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import some_of
from dsh_switchboard.features.teams import branches
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.diagnosis import branch_summary
from dsh_switchboard.features.teams.jobs import contents, copies
from dsh_switchboard.features.teams.tasks import submissions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import processes
from dsh_switchboard.services.workspaces.copies import LEFT_OVER, Copy, remove_tree
from dsh_switchboard.store import Transaction

REMOVAL_SECONDS = 30
_OF_A_TASK = re.compile(r"t\d+-\d+(-[0-9a-f]{8})?")


async def remove_copies(hub: Hub, team_id: str) -> None:
    """Keep each copy's work as refs, and remove it. One whose work git cannot save stays."""
    branch = await hub.store.read(branches.get, team_id)
    pools = {Path(branch.pool), branch.peers_pool}
    has_repository = Path(branch.repository.git_dir).is_dir()
    staying = []
    for path in _folders_in(pools):
        copy = Copy(hub.host.commands, branch.repository, path)
        if path.name == "work" and has_repository and copy.exists:
            is_kept = await copies.keep_work(branch, copy)
        else:
            is_kept = not _may_hold_work(path)
        if not is_kept:
            staying.append(path)
    # Keeping a copy's work sets aside the history of any repository that was nested in it.
    set_aside = (each for each in _folders_in(pools) if each.name.startswith(LEFT_OVER))
    staying = sorted({*staying, *set_aside})
    kept_refs = await _settle_refs(hub, branch) if has_repository else []
    for pool in pools:
        is_needed = any(each.is_relative_to(pool) for each in staying)
        for folder in set(_folders_in({pool})) - set(staying) if is_needed else [pool]:
            await to_thread.run_sync(remove_tree, folder)
    await hub.store.write(branches.close, branch, [*kept_refs, *map(str, staying)])


def _folders_in(pools: set[Path]) -> list[Path]:
    """Return all that lies in the holders' folders, and nothing that a link leads to."""
    found = (each for pool in pools for each in pool.glob("*/*"))
    return sorted(each for each in found if not any(map(Path.is_symlink, each.parents[:2])))


def _may_hold_work(path: Path) -> bool:
    """Whether a folder is a holder's copy, or a checkout that a holder made beside its copy."""
    if path.is_symlink() or not path.is_dir() or path.parent.name.startswith("."):
        return False
    if path.name == "work":
        return any(path.iterdir())
    return path.name not in ("review", "merge") and (path / ".git").exists()


async def _settle_refs(hub: Hub, branch: Branch) -> list[str]:
    """Delete the team's refs whose work is on the branch, and return the others."""
    refs = branch.refs(hub.host)
    commit, _use = await refs.branch(branch.name)
    if commit or branch.head != branch.base:
        await copies.current_head(hub, branch)

    def landed_work(tx: Transaction) -> list[str]:
        return submissions.commits_of(tx, branch.team, contents.of(tx, branch).present)

    own = await refs.commits(branch.own_refs)
    of_tasks = {ref: own[ref] for ref in own if _OF_A_TASK.fullmatch(ref.rpartition("/")[2])}
    landed = await refs.reached_from(await hub.store.read(landed_work), of_tasks.values())
    spent = [ref for ref, commit in of_tasks.items() if commit in landed]
    await refs.delete([*spent, branch.landing_ref])
    return await refs.names(branch.own_refs)


async def wait_until_removed(hub: Hub, team_id: str) -> str | None:
    """Return what to say of an ended team's branch and copies, or None if it had none.

    This raises if a running dsh has not been seen to keep all the unfinished work as refs.
    """

    def is_over(tx: Transaction) -> bool | None:
        branch = branches.of(tx, team_id)
        if branch is None or branch.closed_at:
            return True
        here = (each for each in processes.alive(tx) if each.machine == branch.machine)
        return None if any(each.home for each in here) else False

    def describe(tx: Transaction) -> str | None:
        if (branch := branches.of(tx, team_id)) is None:
            return None
        summary = branch_summary.summary(tx, branch)
        if unsaved := [each for each in branch.kept if Path(each).name == "work"]:
            said = _(
                "Git could not save the work in {folders}, so those files are left there.",
                folders=some_of(unsaved),
            )
            raise OutcomeUnknown("work-not-kept", f"{summary} {said}")
        if branch.closed_at:
            return summary
        later = _("Its copies are removed as soon as a running dsh has kept their unfinished work.")
        if answer is False:
            return f"{summary} {later}"
        trouble = teams.get(tx, team_id).troubles.get("end")
        raise OutcomeUnknown("work-not-kept", " ".join(filter(None, (summary, later, trouble))))

    answer = await hub.store.wait_for(is_over, teams.topic_of(team_id), seconds=REMOVAL_SECONDS)
    return await hub.store.read(describe)
