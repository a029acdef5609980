"""What a check is: as a model asks for it, as it is stored, and with its result."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from anyio import to_thread
from pydantic import BaseModel, ConfigDict, Field, model_validator

from dsh_switchboard.core.arguments import Arguments, Name, bounded_text
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import fold
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.checks import verification
from dsh_switchboard.services.checks.limits import TARGET_LIMIT_BYTES
from dsh_switchboard.services.checks.verification import commits
from dsh_switchboard.services.workspaces.commands import Author

CheckType = Literal["git-commit", "file", "text-in-file", "command"]


def _asks_for_new_commit(kind: CheckType, target: str) -> bool:
    return kind == "git-commit" and fold(target) == "new"


# This is a check as a tool's argument. A docstring would be sent with every model request.
class NewCheck(Arguments):
    type: CheckType
    target: Annotated[str, bounded_text(TARGET_LIMIT_BYTES)] = Field(
        description="A command, path, text, or commit: a sha or new."
    )
    path: Name | None = Field(None, description="For text-in-file.")
    cwd: Name | None = None
    timeout_seconds: int | None = Field(None, ge=1, le=3600)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.type != "command" and not _asks_for_new_commit(self.type, self.target):
            verification.require_checkable(self.type, self.target, self.path)
        return self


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
        return _asks_for_new_commit(self.type, self.target)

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
    """The end of what a command printed."""
    merged: bool = False
    """Whether it ran on the work merged with the branch, and not where the work was done."""


def first_failure(results: Sequence[CheckResult]) -> CheckResult | None:
    return next((each for each in results if not each.verified), None)


@dataclass(frozen=True)
class Origin:
    """Who writes some checks and when, which decides how they are run later."""

    author: Author | None
    """The writer's rights. They are looked up only if one of the checks is a command."""
    head: str | None
    """The commit that was HEAD then. It is looked up only if a check asks for a new commit."""

    @classmethod
    async def of(
        cls,
        wanted: Sequence[NewCheck],
        directory: str | None,
        author_of: Callable[[list[str]], Awaitable[Author]],
    ) -> Self:
        """Look up what these checks need. `author_of` gives the rights for a list of commands."""
        head = None
        if directory and any(_asks_for_new_commit(each.type, each.target) for each in wanted):
            with suppress(Refusal):  # If there is no commit yet, any commit will be new.
                head = await to_thread.run_sync(commits.head, Path(directory))
        scripts = [each.target for each in wanted if each.type == "command"]
        author = await author_of(scripts) if scripts else None
        return cls(author, head)

    def stamp(self, wanted: Sequence[NewCheck]) -> list[Check]:
        """Return the checks as they are to be stored, each with its origin."""
        checks = []
        for each in wanted:
            values = each.model_dump(exclude_none=True)
            if each.type == "command":
                values["origin"] = self.author
            checks.append(Check(**values).newer_than(self.head))
        return checks
