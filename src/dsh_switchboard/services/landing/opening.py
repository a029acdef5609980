"""Creating a branch for changes to land on, or saying why the repository cannot have one."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count
from pathlib import Path

from anyio import to_thread

from dsh_switchboard.core import places
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import slug
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.landing import hooks
from dsh_switchboard.services.landing.branch import Branch, Upstream
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.workspaces import repository
from dsh_switchboard.services.workspaces.folders import remove_tree
from dsh_switchboard.services.workspaces.refs import Refs

# A branch is named as in `switchboard/my-team`.
_FOLDER = "switchboard"


async def open_branch(
    runner: Commands,
    directory: Path,
    *,
    branch_id: str,
    title: str,
    machine: str,
    base: str = "HEAD",
    setup: str | None = None,
    window: int | None = None,
    guard: GuardRules | None = None,
    names_in_use: Collection[str] = (),
) -> tuple[Branch, list[str]]:
    """Create a branch at the commit `base`. Return it, with warnings for whoever asked.

    A warning may be that uncommitted changes are left out. The branch is named after `title`.
    `names_in_use` are the names of other open branches. They are avoided even if the person has
    deleted such a branch, since landing would restore it.
    """
    found = await repository.survey(runner, directory, base)
    pool = places.copies_directory() / branch_id
    for checkout in found.repository.checkouts:
        if pool.is_relative_to(checkout):
            message = _(
                "Copies must lie outside the checkout {checkout}, and {folder} is in it. The "
                "person can set XDG_DATA_HOME to a folder outside it, and restart dsh.",
                checkout=checkout,
                folder=pool.parent,
            )
            raise Refusal("unsupported-repository", message)
    refs = Refs(runner, found.repository)
    branch = Branch(
        id=branch_id,
        name=await _create_ref(refs, branch_id, slug(title), found.head, names_in_use),
        machine=machine,
        repository=found.repository,
        pool=str(pool),
        base=found.head,
        head=found.head,
        setup=setup,
        window=window,
        guard=guard or GuardRules(),
        upstream=Upstream(ref=found.upstream),
    )
    await hooks.freeze(runner, branch)
    # This ref keeps the head's commit in the repository even if the person deletes the branch.
    await refs.git("update-ref", branch.landing_ref, branch.base)
    return branch, found.notes


async def move_start(runner: Commands, branch: Branch, base: str) -> Branch:
    """Have a branch on which nothing has landed start from the commit `base` instead.

    Return the branch as it then is. One that has moved, or that the person is using, is left alone.
    """
    refs = Refs(runner, branch.repository)
    found = await repository.survey(runner, Path(branch.repository.top), base)
    tip, use = await refs.branch(branch.name)
    # The tip is already the new commit if an earlier call was cut off before that was recorded.
    if use or tip not in (branch.base, found.head):
        return branch
    await refs.move(branch.ref, found.head, expected=tip, why="Start from the last commit")
    moved = replace(branch, base=found.head, head=found.head)
    return replace(moved, repository=found.repository, upstream=Upstream(ref=found.upstream))


async def look_again(runner: Commands, branch: Branch) -> Branch:
    """Return a branch with the person's hooks, key and submodules as they are now, or refuse."""
    top = Path(branch.repository.top)
    found = (await repository.survey(runner, top, branch.persons_last)).repository
    names = ("hooks", "signer", "submodules", "credential_files")
    now = branch.repository.model_copy(update={name: getattr(found, name) for name in names})
    branch = replace(branch, repository=now)
    await to_thread.run_sync(remove_tree, branch.frozen_hooks)
    await hooks.freeze(runner, branch)
    return branch


async def abandon(runner: Commands, branch: Branch) -> None:
    """Delete a branch that was opened and then never used."""
    await Refs(runner, branch.repository).delete([branch.ref, branch.landing_ref])
    await to_thread.run_sync(remove_tree, Path(branch.pool))


async def _create_ref(
    refs: Refs, branch_id: str, title: str, commit: str, names_in_use: Collection[str]
) -> str:
    """Create the branch under the first name that is free, and return that name.

    Git refuses to create a ref that exists, so two callers at one instant get different names.
    """
    # If the person has a branch called `switchboard`, git allows none called `switchboard/...`.
    is_folder_taken = f"refs/heads/{_FOLDER}" in await refs.names(f"refs/heads/{_FOLDER}")
    wanted = f"{_FOLDER}-{title}" if is_folder_taken else f"{_FOLDER}/{title}"
    numbers = count(2)
    name = wanted
    while name in names_in_use or not await _create_if_free(refs, branch_id, name, commit):
        name = f"{wanted}-{next(numbers)}"
    return name


async def _create_if_free(refs: Refs, branch_id: str, name: str, commit: str) -> bool:
    """Create a branch, or take up one that a start with the same id made before it was killed."""
    ref = f"refs/heads/{name}"
    why = f"Start {branch_id}"
    try:
        await refs.move(ref, commit, expected=None, why=why)
    except Refusal:
        existing = await refs.commits(ref)
        if not existing:
            raise
        if ref not in existing or await refs.reasons_for_moves(ref) != {why}:
            return False
        await refs.move(ref, commit, expected=existing[ref], why=why)
    return True
