"""Merging in the person's branch that the work started from, if that has moved meanwhile.

The merge is checked as a change is. If git cannot finish it, or it fails, it is left to an author.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import some_of
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import copies, messages
from dsh_switchboard.services.landing.branch import OpenMerge
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import Change, Submission
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.guard.trial import Trial
from dsh_switchboard.services.landing.queue import head_once_free
from dsh_switchboard.services.workspaces import changes, lfs, sparse
from dsh_switchboard.services.workspaces.git import readable_name


@dataclass(frozen=True)
class Merged:
    commit: str
    """The upstream's commit that the branch now has."""
    head: str


@dataclass(frozen=True)
class Unfinished:
    merge: OpenMerge
    evidence: str


async def merge_in(
    checker: Checker,
    git: BranchGit,
    tip: str,
    checks: list[Check],
    note_wait: Callable[[str | None], Awaitable[None]],
) -> Merged | Unfinished | None:
    """Bring the upstream's commit `tip` into the branch. Return None if there is nothing to do."""
    branch, refs = git.branch, git.refs
    # Merging an upstream that the person has rewritten would bring back what they took off it.
    if not await refs.contains(tip, branch.persons_last):
        return None
    while True:
        head, _use = await git.current_head()
        if await refs.contains(tip=head, commit=tip):
            # The person has merged it, or an earlier call has and was then cut off.
            return Merged(tip, head)
        if await refs.contains(tip=tip, commit=head):  # The person has merged the branch itself.
            return None
        async with git.merging_lock:
            draft, conflicts = await _merge(git, head, tip)
        objection: str | None
        if conflicts:
            objection = f"These files conflict: {some_of(conflicts)}."
        else:
            objection = await _objection_to(checker, git, checks, head, draft, tip)
        if objection:
            return Unfinished(OpenMerge(commit=tip, draft=draft), objection)
        if await head_once_free(git, note_wait) == head:
            commit = await refs.write_commit(draft, [head, tip], f"{messages.of_merge(branch)}\n")
            await refs.git("update-ref", branch.landing_ref, commit)
            await refs.move(branch.ref, commit, expected=head, why=f"Merge {branch.upstream.name}")
            return Merged(tip, commit)


async def _merge(git: BranchGit, head: str, tip: str) -> tuple[str, list[str]]:
    """Commit the merge as far as git gets. Return that commit, and the files that conflict."""
    branch, scratch = git.branch, git.merging_copy
    await copies.move_to(scratch, head)
    try:
        conflicts = await changes.merge(scratch, tip)
    except Refusal as refusal:
        if not branch.repository.is_partial:
            raise
        remedy = f"This is a partial clone, so fetch the files by checking out {tip[:10]} once."
        raise Refusal(refusal.reason, f"{remedy} {refusal.message}") from refusal
    await scratch.git("add", "--update")
    draft = await changes.commit_staged(scratch, messages.of_merge(branch))
    await changes.hand_in(scratch, draft, branch.merging_ref, tip)
    return draft, conflicts


async def _objection_to(
    checker: Checker, git: BranchGit, checks: list[Check], head: str, draft: str, tip: str
) -> str | None:
    """Check a merge that has no conflicts, and return why it cannot land as it is."""
    if not checks:
        return None
    # Only the person's own commits come in, so tests that they have changed need no verdict.
    change = Change(
        id="merge", attempt=0, title="", directory=Path(), asked_at=0, branch_checks=checks
    )
    trial = Trial(checker, Commits(git), git, change, [head], draft)
    submission = Submission(commit=draft)
    await trial.run_ahead(submission)
    tried = await trial.run(submission, is_last=True)
    if tried.objection:
        await _require_large_files(git, tip)
    return tried.objection


async def _require_large_files(git: BranchGit, tip: str) -> None:
    """Refuse if the upstream brings LFS files that have not been fetched, which no author can."""
    branch, commits = git.branch, Commits(git)
    differences = await commits.differences(branch.persons_last, tip)
    new = {it.path: str(it.new.content) for it in differences if it.new and it.new.is_plain}
    unseen = set(sparse.among(branch.repository.left_out, new))
    sizes = await commits.sizes({blob for path, blob in new.items() if path not in unseen})
    small = await commits.read([blob for blob, size in sizes.items() if size < lfs.POINTER_BYTES])
    for path, blob in new.items():
        file = lfs.file_behind(small.get(blob, b""), branch.repository.lfs_store)
        if file and not file.exists():
            raise Refusal(
                "check-failed",
                f"The merge fails its checks, and the LFS file {readable_name(path)} has not been "
                f"fetched. Fetch it, as with `git lfs fetch origin {tip[:10]}`.",
            )
