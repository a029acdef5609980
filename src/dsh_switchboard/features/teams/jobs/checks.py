"""A task's checks: what a captain can ask for, and running them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from anyio import to_thread
from pydantic import Field, model_validator

from dsh_switchboard.core.arguments import NAME_LIMIT, Arguments, Name, bounded_text
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import fold, trim
from dsh_switchboard.host.agents import View
from dsh_switchboard.services.checks import verification
from dsh_switchboard.services.checks.verification import Claim, Verdict, commits
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces import commands
from dsh_switchboard.services.workspaces.commands import Author
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.surroundings import Surroundings

Stored = dict[str, Any]
"""A check's arguments, and under `origin` what Switchboard noted when it was written."""

CHECKS_LIMIT = 20
DEFAULT_SECONDS = 600
_NEW_COMMIT = "new"


class TaskCheck(Arguments):
    type: Literal["git-commit", "file", "text-in-file", "command"]
    target: Annotated[str, bounded_text(NAME_LIMIT)] = Field(
        description="A command, path, text, or commit: a sha or new."
    )
    path: Name | None = Field(None, description="For text-in-file.")
    cwd: Name | None = None
    timeout_seconds: int | None = Field(None, ge=1, le=3600)

    @property
    def wants_new_commit(self) -> bool:
        return self.type == "git-commit" and fold(self.target) == _NEW_COMMIT

    @property
    def claim(self) -> Claim:
        return Claim.model_validate(self.model_dump(exclude={"timeout_seconds"}))

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.type != "command" and not self.wants_new_commit:
            verification.require_checkable(self.type, self.target, self.path)
        return self


class Vouched:
    """Checks as they are stored, with the rights and the commit that their writer has now."""

    def __init__(self, author: Author | None, head: str | None) -> None:
        self._author, self._head = author, head

    def stored(self, checks: Sequence[TaskCheck]) -> list[Stored]:
        return [each.model_dump(exclude_none=True) | self._origin(each) for each in checks]

    def _origin(self, check: TaskCheck) -> Stored:
        if check.type == "command" and self._author:
            return {"origin": self._author.model_dump()}
        return {"origin": {"head": self._head}} if check.wants_new_commit else {}


async def vouch(call: Call, checks: Sequence[TaskCheck]) -> Vouched:
    scripts, head = [each.target for each in checks if each.type == "command"], None
    if call.cwd and any(each.wants_new_commit for each in checks):
        with suppress(Refusal):  # With no commit yet, any will be new.
            head = await to_thread.run_sync(commits.head, Path(call.cwd))
    return Vouched(await commands.author_of(call, scripts) if scripts else None, head)


def shown(checks: Sequence[Stored]) -> list[Stored]:
    return [{key: value for key, value in each.items() if key != "origin"} for each in checks]


def has_commands(checks: Sequence[Stored]) -> bool:
    return any(each["type"] == "command" for each in checks)


def is_about_commits(check: Stored) -> bool:
    return bool(check["type"] == "git-commit")


def newer_than(commit: str | None, check: Stored) -> Stored:
    return check | {"origin": {"head": commit}} if is_about_commits(check) else check


def first_failure(results: Sequence[Stored]) -> Stored | None:
    return next((each for each in results if not each["verified"]), None)


async def run_all(
    hub: Hub, checks: Sequence[Stored], place: Path | Copy, since: int, workspace: str | None = None
) -> list[Stored]:
    """Each check with its verdict. No command is run once something has failed."""
    results: list[Stored] = []
    for stored in sorted(checks, key=lambda each: each["type"] == "command"):
        (arguments,) = shown([stored])
        check = TaskCheck.model_validate(arguments)
        if check.type != "command":
            results.append(arguments | await _look(hub, check, stored, place, since, workspace))
        elif not first_failure(results):
            author = Author.model_validate(stored["origin"])
            results.append(arguments | await _run(hub, check, author, place))
    return results


def _directory(place: Path | Copy) -> Path:
    return place.directory if isinstance(place, Copy) else place


async def _look(
    hub: Hub,
    check: TaskCheck,
    stored: Stored,
    place: Path | Copy,
    since: int,
    workspace: str | None,
) -> Stored:
    directory = _directory(place)
    root = str(place.path) if isinstance(place, Copy) else workspace
    try:
        if check.wants_new_commit:
            before = stored["origin"]["head"]
            cwd = directory / (check.cwd or "")
            verdict = await to_thread.run_sync(commits.find_new, cwd, before, since)
        else:
            view = View.without(hub.settings.home, hub.settings.dsh_home)
            verdict = await verification.run(str(directory), check.claim, root, view)
        if verdict.verified and check.type == "git-commit" and not check.wants_new_commit:
            verdict = await _reached(verdict)
    except Refusal as refusal:
        verdict = Verdict(False, refusal.message)
    return {"verified": verdict.verified, "evidence": verdict.evidence}


async def _reached(found: Verdict) -> Verdict:
    sha = re.split(r"\s", found.evidence)[0]
    if await to_thread.run_sync(commits.is_reached, Path(found.cwd), sha):
        return found
    return Verdict(False, f"no branch, tag or HEAD reaches the commit {sha}")


def _reach_of(author: Author, place: Path | Copy) -> tuple[Path | None, Surroundings]:
    """Return what a command may write in that place, and what it sees from there."""
    if isinstance(place, Copy):
        return place.root if author.writes else None, place.surroundings
    root, tree = author.root_for(place), Path(projects.checkout_root(str(place.resolve())))
    git_dir = projects.shared_git_dir(tree)
    if git_dir is None:
        return root, Surroundings(readable=(Path(author.writes or place), tree))
    # A linked worktree is judged by itself too, without the other checkouts of its repository.
    others = tuple(each for each in projects.checkouts_of(git_dir) if each != tree)
    if root and not root.is_relative_to(tree):
        root = tree
    return root, Surroundings(tree, others, (git_dir, tree))


async def _run(hub: Hub, check: TaskCheck, author: Author, place: Path | Copy) -> Stored:
    cwd = _directory(place) / (check.cwd or "")
    if not cwd.is_dir():
        return {"verified": False, "evidence": f"{cwd} is not a directory"}
    root, surroundings = _reach_of(author, place)
    result = await commands.run(
        commands.runner_of(hub),
        trim(check.target).replace("\r\n", "\n"),
        cwd,
        root=root,
        surroundings=surroundings,
        seconds=check.timeout_seconds or DEFAULT_SECONDS,
        confined=author.confined,
    )
    return {
        "verified": result.passed,
        "evidence": result.summary,
        "exitCode": result.exit_code,
        "output": result.output,
    }
