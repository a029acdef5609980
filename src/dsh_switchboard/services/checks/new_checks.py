"""A check as a model asks for it, and how it becomes one that can be stored."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

from anyio import to_thread
from pydantic import Field, model_validator

from dsh_switchboard.core.arguments import Arguments, Name, bounded_text
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.checks import verification
from dsh_switchboard.services.checks.definitions import Check, CheckType, asks_for_new_commit
from dsh_switchboard.services.checks.limits import TARGET_LIMIT_BYTES
from dsh_switchboard.services.checks.verification import commits
from dsh_switchboard.services.workspaces.authors import Author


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
        if self.type != "command" and not asks_for_new_commit(self.type, self.target):
            verification.require_checkable(self.type, self.target, self.path)
        return self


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
        if directory and any(asks_for_new_commit(each.type, each.target) for each in wanted):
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
