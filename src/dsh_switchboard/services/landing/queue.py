"""The merge queue: merge a change in a scratch copy, check the result, and only then land it.

The caller gives it one change at a time. The commit that would land is called the *candidate*.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import Protocol

import anyio

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import some_of
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import copies, messages
from dsh_switchboard.services.landing.branch import BranchGit
from dsh_switchboard.services.landing.changes import (
    Change,
    Landed,
    NeedsVerdict,
    SentBack,
    Submission,
    Unfit,
)
from dsh_switchboard.services.landing.guard import screening, words
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.guard.trial import Trial
from dsh_switchboard.services.workspaces import changes
from dsh_switchboard.services.workspaces.git import readable_name

CHECKOUT_POLL_SECONDS = 2.0


class Caller(Protocol):
    """What the queue needs from whoever gives it a change."""

    async def objection_to(self, paths: list[str]) -> str | None:
        """Return why the author may not change some of these files, if it may not."""

    async def note_wait(self, reason: str | None) -> None:
        """Record why the change has to wait for the person, or with None that the wait is over."""

    async def reserve(self, candidate: str, submission: Submission) -> bool:
        """Record that the branch is about to move, or return False to withdraw the change.

        After a kill, the caller passes the reserved commit to `has_landed`. That is why a change
        lands only once.
        """


@dataclass(frozen=True)
class Queue:
    checker: Checker
    git: BranchGit
    caller: Caller

    async def land(
        self, change: Change, submission: Submission
    ) -> Landed | NeedsVerdict | SentBack | None:
        """Land a change that has passed `intake`. Return None if the caller withdraws it."""
        # A submission with no commit will not move the branch, so it need not wait for the person.
        head = await self._head_once_free() if submission.commit else self.git.branch.head
        while True:
            candidate, tried = await self._try(change, submission, head)
            if isinstance(tried, SentBack):
                return tried
            submission = tried
            if submission.findings and submission.findings.needs_verdict:
                return NeedsVerdict(submission)
            if candidate == head:  # The change is empty, so the branch need not move.
                return Landed(submission, commit=None)
            latest_head = await self._head_once_free()
            if latest_head == head:
                candidate = await self._finished(change, submission, head, candidate)
                return await self._move_branch(change, submission, head, candidate)
            head = latest_head  # The person has moved the branch, so the change is merged again.

    async def try_out(self, change: Change, submission: Submission) -> Submission | SentBack:
        """Merge and check a change without landing it. Return it with what the guard has found."""
        head, _use = await self.git.current_head()
        return (await self._try(change, submission, head))[1]

    async def _try(
        self, change: Change, submission: Submission, head: str
    ) -> tuple[str, Submission | SentBack]:
        """Return the candidate, and what has become of the submission."""
        async with self.git.scratch_lock:
            try:
                candidate = await self._merge(change, submission, head)
            except Unfit as unfit:
                return head, SentBack(submission, str(unfit))
            # Even an empty change is checked in a clean copy, since its checks may have passed in
            # the author's copy only thanks to files that git ignores.
            if candidate == head and all(each.is_about_commits for each in change.checks):
                return head, submission
            tried = await Trial(self.checker, self.git, change, head, candidate).run(submission)
        in_authors_copy = [each for each in submission.results if not each.merged]
        results = in_authors_copy + tried.results
        submission = replace(submission, results=results, findings=tried.findings)
        return candidate, SentBack(submission, tried.objection) if tried.objection else submission

    async def _head_once_free(self) -> str:
        return await head_once_free(self.git, self.caller.note_wait)

    async def _merge(self, change: Change, submission: Submission, head: str) -> str:
        """Commit the change on top of the head, and return that candidate.

        If the change is empty, return the head itself.
        """
        if submission.commit is None:
            return head
        scratch = self.git.scratch_copy
        await copies.move_to(scratch, head)
        try:
            candidate = await self._commit_in_scratch_copy(change, submission)
        except Refusal as refusal:
            if copies.trouble_in_copy(refusal) is None:
                raise
            # An earlier change's checks may have damaged the copy, which is not this one's fault.
            await copies.make_anew(scratch, head)
            try:
                candidate = await self._commit_in_scratch_copy(change, submission)
            except Refusal as again:
                if again.reason != "git-failed":
                    raise
                raise Unfit(f"It cannot be merged. {again.message}") from again
        if candidate == head:
            return head
        # The commit is saved before the setup and the checks run the author's code in this copy.
        known = submission.commit if change.merges else head
        await changes.hand_in(scratch, candidate, self.git.branch.landing_ref, known)
        # What a merge brings from the upstream is the person's own, and not the author's.
        own = (change.merges.draft, submission.commit) if change.merges else (head, candidate)
        paths = [each.path for each in await Commits(self.git).differences(*own)]
        objection = screening.about_protected(self.git.branch.guard, paths)
        if objection := objection or await self.caller.objection_to([*map(readable_name, paths)]):
            raise Unfit(objection)
        return candidate

    async def _commit_in_scratch_copy(self, change: Change, submission: Submission) -> str:
        scratch = self.git.scratch_copy
        assert submission.base and submission.commit
        if change.merges:
            conflicts = await changes.merge(scratch, submission.commit)
        else:
            conflicts = await changes.apply(scratch, submission.base, submission.commit)
        if conflicts:
            raise Unfit(f"It conflicts with {self.git.branch.name} in: {some_of(conflicts)}.")
        return await changes.commit_staged(scratch, await self._message(change, submission))

    async def _message(self, change: Change, submission: Submission) -> str:
        return submission.message or await messages.compose(change, self.git.branch)

    async def _finished(
        self, change: Change, submission: Submission, head: str, candidate: str
    ) -> str:
        """Return the commit that lands, which has the candidate's files.

        It is another if it is signed, is a merge, or must name old tests that it changes.
        """
        paragraph = words.for_commit(submission.findings) if submission.findings else ""
        if not (paragraph or change.merges or self.git.branch.repository.signer):
            return candidate
        message = messages.with_paragraph(await self._message(change, submission), paragraph)
        parents = [head, change.merges.commit] if change.merges else [head]
        # This is done in the repository, since the author's code has run in the scratch copy.
        commit = await self.git.refs.write_commit(candidate, parents, message)
        await self.git.refs.git("update-ref", self.git.branch.landing_ref, commit)
        return commit

    async def _move_branch(
        self, change: Change, submission: Submission, head: str, candidate: str
    ) -> Landed | None:
        # A halt or a cancellation must not come between the reservation and the move.
        with anyio.CancelScope(shield=True):
            if await self.caller.reserve(candidate, submission):
                ref = self.git.branch.ref
                await self.git.refs.move(ref, candidate, expected=head, why=f"Land {change.id}")
                return Landed(submission, candidate)
        return None


async def head_once_free(git: BranchGit, note_wait: Callable[[str | None], Awaitable[None]]) -> str:
    """Wait until the person is not using the branch, and return its head.

    If the branch moved while they had it checked out, their files would seem to undo the change.
    If it moved while they rebased it, aborting the rebase would take the change off.
    """
    head, use = await git.current_head()
    if use is None:
        return head
    while use:
        await note_wait(f"{git.branch.name} is {use}, and cannot move until that changes")
        await anyio.sleep(CHECKOUT_POLL_SECONDS)
        head, use = await git.current_head()
    await note_wait(None)
    return head


async def has_landed(git: BranchGit, candidate: str) -> bool:
    """Find out whether the branch was moved to a reserved commit before a kill."""
    tip, _use = await git.refs.branch(git.branch.name)
    return tip is not None and await git.refs.contains(tip, candidate)
