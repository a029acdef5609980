"""What a check is: as it is stored, and with its result."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from dsh_switchboard.core.text import fold
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.workspaces.authors import Author

CheckType = Literal["git-commit", "file", "text-in-file", "command"]


def asks_for_new_commit(kind: CheckType, target: str) -> bool:
    return kind == "git-commit" and fold(target) == "new"


class Baseline(Data):
    """The commit that does not count as new, for a check that asks for a new commit."""

    head: str | None
    """The commit, or None if the repository had none yet."""


class _Condition(BaseModel):
    """The fields that a stored check and its result share."""

    model_config = ConfigDict(
        frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True
    )

    type: CheckType
    target: str
    path: str | None = None
    cwd: str | None = None
    timeout_seconds: int | None = None

    def arguments(self) -> dict[str, Any]:
        """Return the check as it was asked for, which is how models and the person see it."""
        return self.model_dump(include=set(_Condition.model_fields), exclude_none=True)

    def to_json(self) -> dict[str, Any]:
        """Return all the fields that were set, which is how a check or a result is stored."""
        return self.model_dump(exclude_unset=True)


class Check(_Condition):
    """A condition that work must meet."""

    origin: Author | Baseline | None = None
    """What was noted when the check was written. The stored data gives the field this name.

    For a command it is the rights of its author, and for a new commit the head at that time.
    """

    @property
    def is_command(self) -> bool:
        return self.type == "command"

    @property
    def is_about_commits(self) -> bool:
        return self.type == "git-commit"

    @property
    def wants_new_commit(self) -> bool:
        return asks_for_new_commit(self.type, self.target)

    def newer_than(self, commit: str | None) -> Self:
        """Return the check with `commit` as its baseline, if it asks for a new commit.

        Any other check is returned as it is.
        """
        if not self.wants_new_commit:
            return self
        return self.model_copy(update={"origin": Baseline(head=commit)})


def are_same(first: Sequence[Check], second: Sequence[Check]) -> bool:
    """Return whether two lists ask for the same, whoever wrote them and when."""
    return [each.arguments() for each in first] == [each.arguments() for each in second]


class CheckResult(_Condition):
    """A check, and what happened when it was run."""

    verified: bool
    evidence: str
    """What was seen, in a line or a few, whether the check passed or not."""
    exit_code: int | None = Field(default=None, alias="exitCode")
    output: str = ""
    """The end of what a command printed, after any failures that it had printed before that."""
    merged: bool = False
    """Whether it ran on the work merged with the branch, and not where the work was done."""


def first_failure(results: Sequence[CheckResult]) -> CheckResult | None:
    return next((each for each in results if not each.verified), None)
