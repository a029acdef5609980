"""Making a branch's copies ready for work, without losing any work that they hold."""

import logging

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line, well_formed
from dsh_switchboard.services.landing import evidence
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.workspaces import changes, installation
from dsh_switchboard.services.workspaces.commands import Result
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.folders import remove_tree

logger = logging.getLogger(__name__)


def trouble_in_copy(error: Refusal | OSError) -> str | None:
    """Return what is wrong if the error comes from a copy's own files, and otherwise None.

    Any other error, such as a sandbox that will not start, is not mended by changing the copy.
    """
    if isinstance(error, OSError):
        return one_line(well_formed(str(error)), 600)
    return error.message if error.reason in ("git-failed", "write-failed") else None


async def move_to(copy: Copy, commit: str) -> None:
    """Put a copy at a commit. What it held is lost, so call `keep_work` first if that matters."""
    existed = await copy.ensure(commit)
    try:
        if existed:
            await copy.reset(commit)
    except (Refusal, OSError) as error:
        if trouble_in_copy(error) is None:
            raise
        await make_anew(copy, commit)  # The copy is too damaged to be reset.
    copy.reset_mark.unlink(missing_ok=True)


async def make_anew(copy: Copy, commit: str) -> None:
    await to_thread.run_sync(remove_tree, copy.path)
    await copy.ensure(commit)


async def make_ready(branch: Branch, copy: Copy, commit: str) -> Result | None:
    """Put a copy at a commit and run the setup there. Return the setup's result if it fails."""
    await move_to(copy, commit)
    return await installation.ensure(copy, branch.setup)


async def keep_work(branch: Branch, copy: Copy) -> bool:
    """Save a copy's work as refs. Return False if git cannot, so that only the files have it."""
    try:
        await changes.keep_work(copy, f"{branch.own_refs}/{copy.root.name}", branch.head)
    except (Refusal, OSError) as error:
        if trouble_in_copy(error) is None:
            raise
        logger.warning("branch=%s copy=%s work=not-committed", branch.id, copy.root.name)
        return False
    return True


async def keep_work_or_folder(branch: Branch, copy: Copy) -> None:
    """Make sure that a reset of the copy loses nothing, if need be by moving its folder aside."""
    if not copy.exists or await keep_work(branch, copy):
        return
    if copy.path.exists():  # Git may have failed because somebody has just removed the copy.
        await to_thread.run_sync(copy.set_aside, copy.path)


async def prepare_for_work(
    branch: Branch, copy: Copy, commit: str, *, is_ours: bool = False
) -> None:
    """Keep what a copy holds, then put it at a commit and set it up for an author to work in.

    `is_ours` says that only agents that we start can write the copy, and so none can until it is
    ready. What a kill leaves of a reset is then nobody's work, and is not kept.
    """
    if not (is_ours and copy.reset_mark.exists()):
        await keep_work_or_folder(branch, copy)
    if is_ours and copy.exists:
        copy.reset_mark.touch()
    await move_to(copy, commit)
    failure = await installation.ensure(copy, branch.setup)
    await changes.forget_side_work(copy, commit)
    # A setup that fails at the branch's head is not the author's fault, so the copy is not handed
    # out. Any other commit is the author's own work, so the author gets the copy, to mend it.
    if failure and commit == branch.head:
        raise Refusal("check-failed", evidence.setup_failed(failure))
