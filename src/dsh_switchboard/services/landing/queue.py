"""The merge queue: merge a change in a scratch copy, check the result, and only then land it.

The caller gives it one change at a time. The commit that would land is called the *candidate*.
"""

from dataclasses import dataclass, replace
from typing import Protocol

import anyio

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line, shorten, some_of, without_escape_codes
from dsh_switchboard.services.checks.definitions import CheckResult, first_failure
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import copies, evidence
from dsh_switchboard.services.landing.branch import BranchGit
from dsh_switchboard.services.landing.changes import Change, Landed, SentBack, Submission
from dsh_switchboard.services.workspaces import changes, installation
from dsh_switchboard.services.workspaces.git import readable_name

CHECKOUT_POLL_SECONDS = 2.0
_BODY_CHARACTERS = 2000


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


class _Unfit(Exception):
    """The change cannot land as it is. The exception's text is the evidence for its author."""


@dataclass(frozen=True)
class Queue:
    checker: Checker
    git: BranchGit
    caller: Caller

    async def land(self, change: Change, submission: Submission) -> Landed | SentBack | None:
        """Land a change that has passed `intake`. Return None if the caller withdraws it."""
        # A submission with no commit will not move the branch, so it need not wait for the person.
        head = await self._head_once_free() if submission.commit else self.git.branch.head
        results_in_authors_copy = [each for each in submission.results if not each.merged]
        while True:
            try:
                candidate = await self._merge(change, submission, head)
                results = await self._check(change, head, candidate)
            except _Unfit as unfit:
                return SentBack(submission, str(unfit))
            submission = replace(submission, results=results_in_authors_copy + results)
            if failure := first_failure(results):
                branch = self.git.branch
                opening = f"It fails once merged with {branch.name}, in a clean copy."
                return SentBack(submission, f"{opening} {evidence.check_failed(failure, branch)}")
            if candidate == head:  # The change is empty, so the branch need not move.
                return Landed(submission, commit=None)
            latest_head = await self._head_once_free()
            if latest_head == head:
                return await self._move_branch(change, submission, head, candidate)
            head = latest_head  # The person has moved the branch, so the change is merged again.

    async def _head_once_free(self) -> str:
        """Wait until the person is not using the branch, and return its head.

        If the branch moved while they had it checked out, their files would seem to undo the
        change. If it moved while they rebased it, aborting the rebase would take the change off.
        """
        head, use = await self.git.current_head()
        if use is None:
            return head
        while use:
            name = self.git.branch.name
            await self.caller.note_wait(f"{name} is {use}, and cannot move until that changes")
            await anyio.sleep(CHECKOUT_POLL_SECONDS)
            head, use = await self.git.current_head()
        await self.caller.note_wait(None)
        return head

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
                raise _Unfit(f"It cannot be merged. {again.message}") from again
        if candidate == head:
            return head
        paths = await scratch.git.paths("diff", "--name-only", "--no-renames", head, candidate)
        if objection := await self.caller.objection_to([readable_name(each) for each in paths]):
            raise _Unfit(objection)
        # The commit is saved before the setup and the checks run the author's code in this copy.
        await changes.hand_in(scratch, candidate, self.git.branch.landing_ref, head)
        return candidate

    async def _commit_in_scratch_copy(self, change: Change, submission: Submission) -> str:
        scratch = self.git.scratch_copy
        assert submission.base and submission.commit
        if conflicts := await changes.apply(scratch, submission.base, submission.commit):
            raise _Unfit(f"It conflicts with {self.git.branch.name} in: {some_of(conflicts)}.")
        return await changes.commit_staged(scratch, _commit_message(change))

    async def _check(self, change: Change, head: str, candidate: str) -> list[CheckResult]:
        """Set the candidate up and check it, as someone would who had just cloned it."""
        scratch, setup = self.git.scratch_copy, self.git.branch.setup
        # Checks about commits are about the author's own history, which the candidate squashes.
        checks = [each for each in change.checks if not each.is_about_commits]
        is_empty = candidate == head
        if is_empty:
            # Even an empty change is checked in a clean copy, since its checks may have passed in
            # the author's copy only thanks to files that git ignores.
            if not checks:
                return []
            await copies.move_to(scratch, head)
        if failure := await installation.ensure(scratch, setup, as_new=True):
            # If the setup also fails without the change, as it does when a registry is down, the
            # author is not to blame, and the caller tries again later.
            if is_empty or await self._setup_fails_at(head):
                raise Refusal("check-failed", evidence.setup_failed(failure))
            raise _Unfit(evidence.setup_broken_by_change(failure))
        results = await self.checker.run(checks, scratch, change.asked_at)
        return [each.model_copy(update={"merged": True}) for each in results]

    async def _setup_fails_at(self, commit: str) -> bool:
        scratch = self.git.scratch_copy
        await copies.move_to(scratch, commit)
        return await installation.ensure(scratch, self.git.branch.setup, as_new=True) is not None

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


def _commit_message(change: Change) -> str:
    subject = f"{one_line(without_escape_codes(change.title), 160)} ({change.id})"
    body = shorten(without_escape_codes(change.summary).strip(), _BODY_CHARACTERS)
    return "\n\n".join(part for part in (subject, body, change.trailers) if part)


async def has_landed(git: BranchGit, candidate: str) -> bool:
    """Find out whether the branch was moved to a reserved commit before a kill."""
    tip, _use = await git.refs.branch(git.branch.name)
    return tip is not None and await git.refs.contains(tip, candidate)
