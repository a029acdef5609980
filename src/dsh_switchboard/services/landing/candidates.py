"""Making a *candidate*: the commit with which a change would land on top of another commit."""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import some_of
from dsh_switchboard.services.landing import copies, messages
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import Change, Submission, Unfit
from dsh_switchboard.services.landing.guard import words
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.line import Tip
from dsh_switchboard.services.workspaces import changes


async def make(commits: Commits, git: BranchGit, change: Change, work: Submission, on: Tip) -> Tip:
    """Commit a change on top of a tip, or raise `Unfit`. If it adds nothing, return that tip."""
    if work.commit is None:
        return on
    assert work.base
    message = await _message(git, change, work)
    has_nothing_to_merge = not change.merges and await commits.id_of(work.base) == on.tree
    if has_nothing_to_merge:
        tree = await commits.id_of(work.commit)
        commit = await git.refs.git("commit-tree", "-p", on.commit, tree, feed=message)
        commits.note_tree(commit, tree)
    else:
        async with git.merging_lock:
            commit = await _merge(git, change, work, on.commit, message)
        tree = await commits.id_of(commit)
    return Tip(commit, tree) if change.merges or tree != on.tree else on


async def _message(git: BranchGit, change: Change, work: Submission) -> str:
    return messages.tidied(work.message or await messages.compose(change, git.branch))


async def _merge(git: BranchGit, change: Change, work: Submission, on: str, message: str) -> str:
    copy = git.merging_copy

    async def commit_in_copy() -> str:
        assert work.base and work.commit
        if change.merges:
            conflicts = await changes.merge(copy, work.commit)
        else:
            conflicts = await changes.apply(copy, work.base, work.commit)
        if conflicts:
            raise Unfit(f"It conflicts with {git.branch.name} in: {some_of(conflicts)}.")
        return await changes.commit_staged(copy, message)

    await copies.move_to(copy, on)
    try:
        commit = await commit_in_copy()
    except Refusal as refusal:
        if copies.trouble_in_copy(refusal) is None:
            raise
        # A merge that was cut off may have damaged the copy, which is not this change's fault.
        await copies.make_anew(copy, on)
        try:
            commit = await commit_in_copy()
        except Refusal as again:
            if again.reason != "git-failed":
                raise
            raise Unfit(f"It cannot be merged. {again.message}") from again
    assert work.commit
    await changes.hand_in(
        copy, commit, git.branch.merging_ref, work.commit if change.merges else on
    )
    return commit


async def finish(
    git: BranchGit, change: Change, work: Submission, candidate: Tip, *, parent: str, head: str
) -> str:
    """Return the commit that lands on the head. It has the files of a candidate made on `parent`.

    It is another if it is signed, is a merge, must name old tests that it changes, or if its parent
    was made anew for such a reason.
    """
    paragraph = words.for_commit(work.findings) if work.findings else ""
    if parent == head and not (paragraph or change.merges or git.branch.repository.signer):
        return candidate.commit
    message = messages.with_paragraph(await _message(git, change, work), paragraph)
    parents = [head, change.merges.commit] if change.merges else [head]
    return await git.refs.write_commit(candidate.commit, parents, message)
