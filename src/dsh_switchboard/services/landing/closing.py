"""Removing what a branch no longer needs: the refs of landed work and, at its end, its copies."""

import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.services.landing import copies
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.workspaces.copies import LEFT_OVER
from dsh_switchboard.services.workspaces.folders import remove_tree

# This matches the last part of a ref that `intake` made: a task, an attempt and perhaps a commit,
# as in `t3-1` or `t3-1-0a1b2c3d`.
_REF_OF_AN_ATTEMPT = re.compile(r"t\d+-\d+(-[0-9a-f]{8})?")


async def close(git: BranchGit, landed_work: Callable[[], Awaitable[list[str]]]) -> list[str]:
    """Keep each copy's work as refs, remove the copies, and return all that has been kept.

    A copy whose work git cannot save stays, and its path is returned with the refs. `landed_work`
    gives the submitted commits whose changes are on the branch, and whose refs can therefore go.
    """
    branch = git.branch
    pools = {Path(branch.pool), branch.peers_pool}
    has_repository = Path(branch.repository.git_dir).is_dir()  # The person may have deleted it.
    staying = set()
    for path in _folders_in(pools):
        copy = git.copy(path)
        # A copy's folder is named for its use, and only one called "work" is an author's own.
        if path.name == "work" and has_repository and copy.exists:
            can_go = await copies.keep_work(branch, copy)
        else:
            can_go = not _may_hold_work(path)
        if not can_go:
            staying.add(path)
    # Keeping a copy's work sets aside the history of any repository that was nested in it.
    staying |= {each for each in _folders_in(pools) if each.name.startswith(LEFT_OVER)}
    # The copies go before the refs. Otherwise, after a kill in between, the landed work in them
    # would look unsaved, and be kept.
    for pool in pools:
        await to_thread.run_sync(_remove_pool, pool, staying)
    kept_refs = await _delete_refs_of_landed_work(git, landed_work) if has_repository else []
    return [*kept_refs, *(str(path) for path in sorted(staying))]


def _folders_in(pools: set[Path]) -> list[Path]:
    """Return all that lies two levels below the pools, where the copies are. Follow no link."""
    found = []
    for pool in pools:
        for path in pool.glob("*/*"):
            if not (pool.is_symlink() or path.parent.is_symlink()):
                found.append(path)
    return sorted(found)


def _may_hold_work(path: Path) -> bool:
    """Return whether a folder is an author's copy, or a checkout that it made beside its copy."""
    is_half_made = path.parent.name.startswith(".")  # A new copy is built in such a folder.
    if path.is_symlink() or not path.is_dir() or is_half_made:
        return False
    if path.name == "work":
        return any(path.iterdir())
    return path.name not in ("review", "merge") and (path / ".git").exists()


def _remove_pool(pool: Path, staying: set[Path]) -> None:
    """Remove a pool, but for the folders that stay.

    What goes is first moved out in one step. If a kill left half of a copy in its place, that would
    be taken for somebody's work.
    """
    is_needed = any(each.is_relative_to(pool) for each in staying)
    bin_path = pool.with_name(f".{pool.name}.removed")
    remove_tree(bin_path)
    for folder in set(_folders_in({pool})) - staying if is_needed else [pool]:
        if os.path.lexists(folder):
            folder.rename(bin_path)
            remove_tree(bin_path)


async def _delete_refs_of_landed_work(
    git: BranchGit, landed_work: Callable[[], Awaitable[list[str]]]
) -> list[str]:
    """Delete the refs of attempts whose work is on the branch, and return the refs that remain."""
    branch, refs = git.branch, git.refs
    tip, _use = await refs.branch(branch.name)
    # `current_head` records what the person has done to the branch, and restores it if they have
    # deleted it. A deleted branch on which nothing has landed is left deleted.
    if tip or branch.head != branch.base:
        await git.current_head()
    no_longer_needed = await _refs_of_landed_work(git, await landed_work())
    await refs.delete([*no_longer_needed, branch.landing_ref, branch.merging_ref])
    return await refs.names(branch.own_refs)


async def _refs_of_landed_work(git: BranchGit, landed_work: list[str]) -> dict[str, str]:
    """Return the commit of each attempt's ref whose work is on the branch."""
    of_attempts = {
        ref: commit
        for ref, commit in (await git.refs.commits(git.branch.own_refs)).items()
        if _REF_OF_AN_ATTEMPT.fullmatch(ref.rpartition("/")[2])
    }
    on_branch = await git.refs.reached_from(landed_work, of_attempts.values())
    return {ref: commit for ref, commit in of_attempts.items() if commit in on_branch}


async def prune_refs(git: BranchGit, landed_work: list[str]) -> None:
    """Delete the refs of landed work while the branch is still open.

    Git reads every ref for each change that it takes in, so a long run would get slower with each
    task. A ref stays while a copy is at its commit, which would otherwise look like unsaved work.
    """
    refs = await _refs_of_landed_work(git, landed_work)
    in_pool = (git.copy(path) for path in _folders_in({Path(git.branch.pool)}))
    heads = {
        await copy.git("rev-parse", "HEAD")
        for copy in in_pool
        if copy.path.name == "work" and copy.exists
    }
    await git.refs.delete([ref for ref, commit in refs.items() if commit not in heads])
