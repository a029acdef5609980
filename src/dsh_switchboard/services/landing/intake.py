"""The first step of landing: committing an author's work, and screening it."""

from contextlib import suppress
from dataclasses import replace

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import some_of
from dsh_switchboard.services.checks.definitions import first_failure
from dsh_switchboard.services.checks.running import Checker, Checkout
from dsh_switchboard.services.landing import copies, evidence, hooks, messages
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import (
    Change,
    NeedsVerdict,
    Passed,
    SentBack,
    Submission,
    Unfit,
)
from dsh_switchboard.services.landing.guard import screening
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces import changes, submodules
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.git import Git, readable_name

Outcome = Passed | NeedsVerdict | SentBack

_DIFF_CHARACTERS = 30_000


async def examine(checker: Checker, git: BranchGit, change: Change) -> Outcome:
    """Commit the work in a copy, give that commit to the repository, and look for what it claims.

    No command is run, since a pass in the author's own copy would prove nothing. The queue runs
    those, and must do so before anybody is asked for a verdict.
    """
    copy = git.copy(change.directory)
    submission = await commit_work(git, copy, change)
    if isinstance(submission, Submission) and submission.commit and _has_hooks(git):
        submission = await _through_hooks(checker, git, change, submission)
    if isinstance(submission, SentBack):
        return submission
    if submission.is_empty and not change.may_be_empty:
        return SentBack(submission, evidence.NOTHING_CHANGED)
    # A check for a new commit must not pass on the commit that the work started from. That one can
    # be later than the task, since other changes land in the meantime.
    claims = [each.newer_than(submission.base) for each in change.checks if not each.is_command]
    submission = replace(submission, results=await checker.run(claims, copy, change.asked_at))
    if failure := first_failure(submission.results):
        return SentBack(submission, evidence.check_failed(failure, git.branch))
    return NeedsVerdict(submission) if change.needs_verdict else Passed(submission)


def _has_hooks(git: BranchGit) -> bool:
    return bool(git.branch.repository.hooks.names)


async def _through_hooks(
    checker: Checker, git: BranchGit, change: Change, submission: Submission
) -> Submission | SentBack:
    """Run the person's hooks. What they change goes into the author's copy, as part of its work."""
    assert submission.base and submission.commit
    copy, ref = git.copy(change.directory), _attempt_ref(git, change)
    message = await messages.compose(change, git.branch)
    try:
        hooked = await hooks.run(checker, git, submission.base, submission.commit, message, ref)
    except Unfit as objection:
        return SentBack(submission, str(objection))
    if hooked.commit == submission.commit:
        return replace(submission, message=hooked.message)
    if not await copy.git.succeeds("merge", "--quiet", "--ff-only", hooked.commit):
        return SentBack(submission, "Your copy changed while the hooks ran. Hand it in again.")
    formatted = await commit_work(git, copy, change)
    if isinstance(formatted, SentBack):
        return formatted
    # An author that is still at work may have changed more, which the hooks have not seen.
    if formatted.commit not in (hooked.commit, None):
        return await _through_hooks(checker, git, change, formatted)
    return replace(formatted, message=hooked.message)


async def examine_in_checkout(checker: Checker, change: Change) -> Outcome:
    """Run the checks on work that was done in the person's own checkout. Nothing is committed."""
    diff = ""
    if change.needs_verdict:
        with suppress(Refusal):  # Without git or a sandbox, a reviewer must look for itself.
            diff = await _diff_of_checkout(Git(checker.runner, change.directory), change.asked_at)
    place = Checkout(change.directory, projects.checkout_root(str(change.directory)))
    results = await checker.run(change.checks, place, change.asked_at)
    submission = Submission(diff=diff, results=results)
    if failure := first_failure(results):
        return SentBack(submission, evidence.check_failed(failure, None))
    return NeedsVerdict(submission) if change.needs_verdict else Passed(submission)


async def commit_work(git: BranchGit, copy: Copy, change: Change) -> Submission | SentBack:
    """Commit all that is in the copy, and keep that commit under a ref in the repository."""
    # The work on a merge starts from git's draft of it, and is only what the author adds to that.
    head = change.merges.draft if change.merges else git.branch.head
    try:
        if worktrees := await changes.worktrees_in_the_way(copy):
            return SentBack(Submission(), evidence.worktrees_in_the_way(worktrees))
        commit = await changes.commit_all(copy, f"Work on {change.id}", head)
        # Commits that the person has taken off the branch must not come back with this change. So
        # the branch's former heads count when the base is found, which keeps those out of the diff.
        dropped_heads = {}
        if git.branch.was_rewritten:
            dropped_heads = await git.refs.commits(f"{git.branch.dropped_prefix}*")
        base = await copy.git("merge-base", commit, head, *dropped_heads.values())
        if change.merges and base != head:
            return SentBack(Submission(), evidence.merge_not_taken(head))
        unmarked = git.branch.head if change.merges else base
        if marked := await changes.new_conflict_markers(copy, unmarked, commit):
            had_conflicts = change.had_conflicts or change.merges is not None
            return SentBack(
                Submission(), evidence.markers_left(marked, had_conflicts=had_conflicts)
            )
        if inside := await submodules.changed(copy.git, copy.repository.submodules, base):
            return SentBack(Submission(), evidence.submodules_changed(inside))
        diff = await copy.git.diff(base, commit, longest=_DIFF_CHARACTERS)
        side_work = await changes.side_work(copy, head)
    except (Refusal, OSError) as error:
        trouble = copies.trouble_in_copy(error)
        if trouble is None:
            raise
        # In a partial clone, git may lack what it needs to add a file where it has left others out.
        if unseen := [it for it in copy.repository.left_out if (copy.path / it).exists()]:
            trouble += f" {evidence.outside_sparse_checkout(unseen)}"
        return SentBack(Submission(), f"Your work could not be committed. {trouble}")
    submission = Submission(commit=commit if diff or change.merges else None, base=base, diff=diff)
    if submission.commit:
        if missing := await changes.hand_in(copy, commit, _attempt_ref(git, change), head):
            return SentBack(submission, evidence.large_files_missing(missing))
        request = "\n".join(
            [change.title, change.description, *(it.target for it in change.checks)]
        )
        if found := await screening.screen(Commits(git), git.branch.guard, base, commit, request):
            # The diff is stored and shown, and a secret must be neither.
            return SentBack(replace(submission, diff="" if found.has_secret else diff), found.text)
    if side_work:
        # The copy has commits that are not checked out, as on another branch or in a stash. The
        # change is sent back once for each, in case the author forgot it, and every time that the
        # change itself is empty.
        has_new = await _keep_side_work(git, copy, change, list(side_work))
        if has_new or not diff:
            why = evidence.work_left_aside(list(side_work.values()), is_all=not diff)
            return SentBack(submission, why)
    return submission


def _attempt_ref(git: BranchGit, change: Change) -> str:
    """Return the ref that keeps an attempt's commit, such as `refs/switchboard/ID/t3-1`."""
    return f"{git.branch.own_refs}/{change.id}-{change.attempt}"


async def _keep_side_work(git: BranchGit, copy: Copy, change: Change, commits: list[str]) -> bool:
    """Keep, as refs, commits that are in the copy but not part of the change.

    Return whether any of them is new, which means that no earlier attempt has kept it.
    """
    # Each such ref is that of its attempt followed by the start of the commit: `t3-1-0a1b2c3d`.
    prefix = f"{_attempt_ref(git, change)}-"
    kept = await copy.refs.commits(f"{git.branch.own_refs}/{change.id}-*-*")
    kept_earlier = {commit for ref, commit in kept.items() if not ref.startswith(prefix)}
    new = [commit for commit in commits if commit not in kept_earlier]
    for commit in new:
        await changes.hand_in(copy, commit, prefix + commit[:8], git.branch.head)
    return bool(new)


async def _diff_of_checkout(git: Git, since: int) -> str:
    """Return all that anyone has changed in a checkout since a time, and name the new files."""
    base = await git("rev-list", "--max-count=1", f"--before={iso(since)}", "HEAD")
    new_files = await git.paths("ls-files", "--others", "--exclude-standard")
    diff = await git.diff(base or "HEAD", longest=_DIFF_CHARACTERS)
    if new_files:
        diff += f"\nNot in git yet: {some_of([readable_name(each) for each in new_files])}"
    return diff
