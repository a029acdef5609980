"""Bringing the branch's head into an author's copy, when the merge queue sends its change back.

The change failed together with what has landed since, so the author needs both in order to mend it.
"""

from dataclasses import replace

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.landing import copies
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import Change, SentBack, Submission
from dsh_switchboard.services.workspaces import changes


async def update_copy(git: BranchGit, change: Change, sent_back: SentBack) -> SentBack:
    """Merge the head into the change's copy. Return `sent_back` with evidence that says so."""
    try:
        conflicts = await _merge_head(git, change, sent_back.submission)
    except Refusal as refusal:
        if refusal.reason != "git-failed":
            raise
        advice = (
            f"Run `git merge {git.branch.head}` in your copy. It failed here: {refusal.message}"
        )
        return replace(sent_back, evidence=f"{sent_back.evidence}\n\n{advice}")
    marks = ", with conflict markers to remove" if conflicts else ""
    return SentBack(
        replace(sent_back.submission, conflicts=conflicts),
        f"{sent_back.evidence}\n\nThe branch's head is now merged into your copy{marks}.",
    )


async def _merge_head(git: BranchGit, change: Change, submission: Submission) -> list[str]:
    """Combine the head with the work in the change's copy, and return the files that conflict."""
    branch, copy = git.branch, git.copy(change.directory)
    if not copy.exists:
        await copies.make_ready(branch, copy, submission.commit or branch.head)
    base = None if change.merges else submission.base
    if not base or await copy.refs.contains(tip=branch.head, commit=base):
        known = change.merges.draft if change.merges else branch.head
        return await changes.catch_up(copy, branch.head, f"Work on {change.id}", known)
    # The branch no longer has the work's base, so the person has rewritten it. A merge would bring
    # back what they took off, so the copy starts from the head, and only the change is applied.
    await copies.keep_work_or_folder(branch, copy)
    await copies.make_ready(branch, copy, branch.head)
    return await changes.apply(copy, base, submission.commit or base)
