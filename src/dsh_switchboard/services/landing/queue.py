"""The merge queue: merge a change, check the result in a clean copy, and only then land it.

The caller gives it several changes at once, each in a task of its own. `line` has them checked side
by side, each on top of those ahead of it. That only gets the slow runs done early: a change lands
after a trial on the branch's real head, which then finds those runs remembered.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Protocol

import anyio

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import candidates
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import (
    Change,
    Landed,
    NeedsVerdict,
    SentBack,
    Submission,
    Unfit,
)
from dsh_switchboard.services.landing.guard import screening
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.guard.memory import Memory
from dsh_switchboard.services.landing.guard.trial import Trial
from dsh_switchboard.services.landing.line import Entry, Line, Tip
from dsh_switchboard.services.landing.window import Window
from dsh_switchboard.services.workspaces.git import readable_name

CHECKOUT_POLL_SECONDS = 2.0

# A change that fails waits for the next one's result, for at most this share of its own run's time.
_SHARE_TO_WAIT_FOR_REPEAT = 0.25


class Caller(Protocol):
    """What the queue needs from whoever gives it a change."""

    async def objection_to(self, paths: list[str]) -> str | None:
        """Return why the author may not change some of these files, if it may not."""

    async def is_last(self) -> bool:
        """Return whether no other change is still to come."""

    async def note_wait(self, reason: str | None) -> None:
        """Record why the change has to wait for the person, or with None that the wait is over."""

    async def reserve(self, candidate: str, submission: Submission) -> bool:
        """Record that the branch is about to move, or return False to withdraw the change.

        After a kill, the caller passes the reserved commit to `has_landed`. That is why a change
        lands only once. It must hold `Line.moving` for that, as the queue does for this call.
        """

    async def note_landed(self) -> None:
        """Record that the reserved move has been made. No other is reserved until this returns."""

    async def note_needs_no_commit(self, submission: Submission) -> None:
        """Record that the change is done although it leaves the branch as it is."""


@dataclass(frozen=True)
class _Merged:
    """A change on top of a commit that the branch is at, or may come to."""

    parent: Tip
    candidate: Tip
    trial: Trial | None
    """This is None only for a change that is empty, and has nothing to check in a clean copy."""


class Queue:
    def __init__(self, checker: Checker, git: BranchGit, caller: Caller) -> None:
        self._checker, self._git, self._caller = checker, git, caller
        self._commits = Commits(git)
        self._line, self._window = Line.of(git.branch.id), Window.of(git.branch)

    async def land(
        self, change: Change, submission: Submission
    ) -> Landed | NeedsVerdict | SentBack | None:
        """Land a change that has passed `intake`. Return None if the caller withdraws it."""
        try:
            return await self._land(change, submission)
        except _Stopped as stopped:
            return stopped.outcome

    async def _land(self, change: Change, submission: Submission) -> Landed | None:
        while submission.commit is None:  # It will not move the branch, so it waits for nobody.
            submission = _require_cleared(await self.try_out(change, submission))
            with suppress(_Outdated):
                return await self._end_with_no_commit(submission)

        while True:
            with self._line.joined() as entry:
                while merged := await self._wait_for_turn(entry, change, submission):
                    if entry.order.step == "leave":
                        break
                    submission = _require_cleared(await self._judge(change, submission, merged))
                    with suppress(_Outdated):
                        return await self._move_branch(entry, change, submission, merged)

            # It has failed, and those behind it go on without it while that is looked into.
            if merged is None:
                tried = await self.try_out(change, submission)
            else:
                await self._let_others_go_first()
                tried = await self._judge(change, submission, merged)
            submission = _require_cleared(tried)

    async def try_out(self, change: Change, submission: Submission) -> Submission | SentBack:
        """Merge and check a change without landing it. Return it with what the guard has found."""
        async with self._line.moving:
            head, _use = await self._look_at_head()
        try:
            merged = await self._merge(change, submission, [head])
        except Unfit as unfit:
            return SentBack(submission, str(unfit), is_behind=True)
        if merged.trial:
            await merged.trial.run_ahead(submission)
        return await self._judge(change, submission, merged)

    async def _let_others_go_first(self) -> None:
        """Wait for the next landing, if a rerun would have to be alone and so hold all others up.

        By then their runs may have shown that the checks can go side by side.
        """
        line, window, head = self._line, self._window, self._line.head
        if window.size > 1 and not window.runs_side_by_side:
            await line.until(lambda: line.head != head or not line.is_checking)

    async def _look_at_head(self) -> tuple[Tip, str | None]:
        commit, use = await self._git.current_head()
        head = Tip(commit, await self._commits.id_of(commit))
        self._set_head(head)
        return head, use

    def _set_head(self, head: Tip) -> None:
        if head != self._line.head:
            Memory(self._git.branch).note_head(head.tree)
        self._line.head, self._line.window = head, self._window.size
        self._line.update()

    async def _wait_for_turn(
        self, entry: Entry, change: Change, submission: Submission
    ) -> _Merged | None:
        """Merge and check as the line orders, until the change is to land or to leave.

        Return None if it has failed before it had a candidate.
        """
        line, merged = self._line, None
        entry.parent = None
        async with line.moving:
            await self._look_at_head()
        while True:
            await line.until(lambda: entry.order.step != "wait")
            if entry.order.step in ("land", "leave"):
                return merged
            with line.carrying_out(entry):
                below, merged = line.below(entry), None
                entry.parent = entry.tree = entry.candidate = entry.result = entry.failures = None
                # An error may be the doing of a change ahead, so it counts only on the real head.
                with suppress(Unfit, Refusal):
                    merged = await self._merge(change, submission, below)
                    entry.parent, entry.tree = merged.parent.tree, merged.candidate.tree
                    entry.candidate = merged.candidate
                    line.update()
                    await self._check(entry, submission, merged.trial)
                entry.parent = below[-1].tree
                entry.result = "passed" if entry.failures == set() else "failed"
            if entry.result is None:  # The order has lapsed, even if it has come back since.
                entry.parent = None
                line.update()

    async def _check(self, entry: Entry, submission: Submission, trial: Trial | None) -> None:
        """Run a candidate's checks. If they fail, see whether those of the next one do too.

        That has the same change in it, so its run can stand for the rerun that a failure is owed.
        """
        began = anyio.current_time()
        entry.failures = await trial.run_ahead(submission) if trial else set()
        self._line.update()
        if trial and entry.failures and (behind := self._line.next_on(entry)):
            seconds = anyio.current_time() - began
            with anyio.move_on_after(seconds * _SHARE_TO_WAIT_FOR_REPEAT):
                await self._line.until(lambda: behind.failures is not None)
            if behind.parent == entry.tree and behind.failures == entry.failures:
                trial.note_repeat(seconds)

    async def _merge(self, change: Change, submission: Submission, below: Sequence[Tip]) -> _Merged:
        """Make the candidate on the last of `below`, or raise `Unfit`."""
        git, parent = self._git, below[-1]
        candidate = await candidates.make(self._commits, git, change, submission, parent)
        own = parent.commit, candidate.commit
        if change.merges and submission.commit:
            # What a merge brings from the upstream is the person's own, and not the author's.
            own = change.merges.draft, submission.commit
        paths = [each.path for each in await self._commits.differences(*own)]
        objection = screening.about_protected(git.branch.guard, paths)
        if objection := objection or await self._caller.objection_to([*map(readable_name, paths)]):
            raise Unfit(objection)
        if candidate == parent and all(each.is_about_commits for each in change.checks):
            return _Merged(parent, candidate, trial=None)
        commits = [each.commit for each in below]
        trial = Trial(self._checker, self._commits, git, change, commits, candidate.commit)
        return _Merged(parent, candidate, trial)

    async def _judge(
        self, change: Change, submission: Submission, merged: _Merged
    ) -> Submission | SentBack:
        """Try a candidate whose parent has landed, and return what becomes of the submission."""
        if merged.trial is None:
            return replace(submission, findings=None)
        tried = await merged.trial.run(submission, is_last=await self._caller.is_last())
        in_authors_copy = [each for each in submission.results if not each.merged]
        results = in_authors_copy + tried.results
        submission = replace(submission, results=results, findings=tried.findings)
        if tried.objection is None:
            return submission
        self._window.note_failure()
        self._line.window = self._window.size
        return SentBack(submission, tried.objection, tried.is_behind)

    async def _require_none_left_to_later(self, submission: Submission) -> None:
        """Raise `_Outdated` if held-back tests were left to a change that has ended meanwhile."""
        findings = submission.findings
        if findings and findings.held_back_waiting and await self._caller.is_last():
            raise _Outdated

    async def _end_with_no_commit(self, submission: Submission) -> Landed:
        async with self._line.moving:
            await self._require_none_left_to_later(submission)
            await self._caller.note_needs_no_commit(submission)
        return Landed(submission, commit=None)

    async def _move_branch(
        self, entry: Entry, change: Change, submission: Submission, merged: _Merged
    ) -> Landed | None:
        """Land a candidate that has passed its trial, or raise `_Outdated`."""
        git, parent = self._git, merged.parent
        if merged.candidate == parent:  # The branch has the change already.
            return await self._end_with_no_commit(submission)
        while True:
            async with self._line.moving:
                await self._require_none_left_to_later(submission)
                head, use = await self._look_at_head()
                if head.tree != parent.tree:
                    raise _Outdated
                if use is None:
                    commit = await candidates.finish(
                        git,
                        change,
                        submission,
                        merged.candidate,
                        parent=parent.commit,
                        head=head.commit,
                    )
                    to = Tip(commit, merged.candidate.tree)
                    return await self._move(entry, change, submission, head, to)
            await head_once_free(git, self._caller.note_wait)

    async def _move(
        self, entry: Entry, change: Change, submission: Submission, head: Tip, to: Tip
    ) -> Landed | None:
        branch, refs = self._git.branch, self._git.refs
        await refs.git("update-ref", branch.landing_ref, to.commit)
        # A halt or a cancellation must not come between the reservation, the move and its record.
        with anyio.CancelScope(shield=True):
            if not await self._caller.reserve(to.commit, submission):
                return None
            await refs.move(branch.ref, to.commit, expected=head.commit, why=f"Land {change.id}")
            await self._caller.note_landed()
        self._commits.note_tree(to.commit, to.tree)
        self._window.note_landing()
        # The change leaves the line at the same instant, so those behind it keep their orders.
        self._line.remove(entry)
        self._set_head(to)
        return Landed(submission, to.commit)


class _Outdated(Exception):
    """A change must be tried again, as when the person has moved the branch since its trial."""


class _Stopped(Exception):
    """A trial keeps a change from landing."""

    def __init__(self, outcome: NeedsVerdict | SentBack) -> None:
        self.outcome = outcome


def _require_cleared(tried: Submission | SentBack) -> Submission:
    """Return a submission that its trial has cleared to land, or raise `_Stopped`."""
    if isinstance(tried, SentBack):
        raise _Stopped(tried)
    if tried.findings and tried.findings.needs_verdict:
        raise _Stopped(NeedsVerdict(tried))
    return tried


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
