"""What landing is given, which is a change, and the outcomes with which it answers."""

from dataclasses import dataclass, field
from pathlib import Path

from dsh_switchboard.services.checks.definitions import Check, CheckResult
from dsh_switchboard.services.landing.branch import OpenMerge
from dsh_switchboard.services.landing.findings import Findings


@dataclass(frozen=True, kw_only=True)
class Change:
    """A piece of work that its author says is finished."""

    id: str
    """The task that it is for, such as `t3`."""
    attempt: int
    title: str
    description: str = ""
    """What the task asks for."""
    summary: str = ""
    """The author's account of the work, from which the commit's message is made."""
    trailers: str = ""
    """The last lines of the commit message. See `contents.trailers`."""
    directory: Path
    """Where the work is: the top of a copy, or a directory in the person's checkout."""
    asked_at: int
    """The time at which the work was asked for. An older commit cannot be part of it."""
    own_checks: list[Check] = field(default_factory=list)
    """The checks of this task alone, which may well fail without it."""
    branch_checks: list[Check] = field(default_factory=list)
    """The checks that every change must pass."""
    tests_may_change: bool = False
    """Whether the person has said ahead that it may break tests which were there before."""
    is_last: bool = True
    """Whether no other change is still to come."""
    needs_verdict: bool = False
    """Whether somebody other than the author must approve it."""
    may_be_empty: bool = True
    """Whether it may land with no commit, if it turns out to change nothing."""
    had_conflicts: bool = False
    """Whether the attempt before was sent back with conflict markers to remove."""
    merges: OpenMerge | None = None
    """The merge of the upstream that it is to finish, if that is its task."""

    @property
    def checks(self) -> list[Check]:
        return [*self.own_checks, *self.branch_checks]

    @property
    def commands(self) -> list[Check]:
        return [each for each in self.checks if each.is_command]

    @property
    def branch_commands(self) -> list[Check]:
        return [each for each in self.branch_checks if each.is_command]

    @property
    def own_commands(self) -> list[Check]:
        return [each for each in self.own_checks if each.is_command]


@dataclass(frozen=True, kw_only=True)
class Submission:
    """What landing has found out about a change so far."""

    commit: str | None = None
    """The author's work as a commit. It is None if nothing changed, or if there is no branch."""
    base: str | None = None
    """The branch's commit that the work builds on. It is None until the work is committed."""
    diff: str = ""
    results: list[CheckResult] = field(default_factory=list)
    conflicts: list[str] = field(default_factory=list)
    """The files that were left with conflict markers in the author's copy, for it to mend."""
    findings: Findings | None = None
    """What the guard has found, once the work has passed its checks in a clean copy."""
    message: str | None = None
    """The commit's message, if the person's hooks have seen it."""

    @property
    def is_empty(self) -> bool:
        """Whether the work has been committed, and has turned out to change nothing."""
        return self.base is not None and self.commit is None


@dataclass(frozen=True)
class Passed:
    """Nothing has been found against the change where it was made, and it needs no verdict."""

    submission: Submission


@dataclass(frozen=True)
class NeedsVerdict:
    """The change has passed its checks, and may go on once somebody else approves it."""

    submission: Submission


@dataclass(frozen=True)
class SentBack:
    """The change cannot land as it is."""

    submission: Submission
    evidence: str
    """What is wrong, in words for its author."""
    is_behind: bool = False
    """Whether it has failed together with work that the author's copy may lack."""


class Unfit(Exception):
    """The change must be sent back. The exception's text is the evidence for its author."""


@dataclass(frozen=True)
class Landed:
    """The change is on the branch."""

    submission: Submission
    commit: str | None
    """The branch's new head, or None if the change was empty and so made no commit."""
