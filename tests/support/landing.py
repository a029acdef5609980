"""Landing as its callers use it, with real git and commands that run without a sandbox."""

import pytest

from dsh_switchboard.host.agents import View
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import (
    contents,
    copies,
    intake,
    opening,
    queue,
)
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import Change, Passed
from dsh_switchboard.services.workspaces.authors import Author
from dsh_switchboard.services.workspaces.commands import run_directly
from tests.support.repositories import Checkout, Repository


class DirectRunner:
    run = staticmethod(run_directly)


class Caller:
    """Records what landing tells its caller, and answers as a test has set it to."""

    def __init__(self, branch):
        self.branch, self.has_no_more = branch, True
        self.reserved, self.dropped = [], []
        self.objection, self.withdraws = None, False

    async def objection_to(self, paths):
        return self.objection and f"{self.objection}: {paths}"

    async def is_last(self):
        return self.has_no_more

    async def last_head(self):
        return self.branch.head

    async def note_landed(self):
        self.branch.head = self.reserved[-1]

    async def note_needs_no_commit(self, submission):
        pass

    async def note_wait(self, reason):
        raise AssertionError(f"Nothing here should wait: {reason}")

    async def reserve(self, candidate, submission):
        self.reserved.append(candidate)
        return not self.withdraws

    async def note_moved(self, before, after):
        self.moved = (before, after)

    async def note_dropped(self, ref):
        self.dropped.append(ref)


class Landing:
    def __init__(self, repository, branch):
        self.repository, self.branch, self.caller = repository, branch, Caller(branch)
        self.checker = Checker(DirectRunner(), View())
        self.git = BranchGit(branch, DirectRunner(), self.caller)

    async def change(self, task, files, *commands, **more):
        """Make a copy at the branch's head, and write these files in it."""
        copy = self.git.copy(self.branch.copy_path(task))
        await copies.prepare_for_work(self.branch, copy, self.branch.head)
        for name, text in files.items():
            (copy.path / name).parent.mkdir(parents=True, exist_ok=True)
            (copy.path / name).write_text(text, encoding="utf-8")
        return Change(
            id=task,
            attempt=1,
            title=f"Do {task}",
            trailers=contents.trailers("Shop", task),
            directory=copy.path,
            asked_at=0,
            own_checks=self.checks(*commands),
            **more,
        )

    def checks(self, *commands):
        author = Author(writes=str(self.repository.path))
        return [Check(type="command", target=each, origin=author) for each in commands]

    def copy_of(self, change):
        return Checkout(change.directory)

    def show(self, name):
        return self.repository.git("show", f"{self.branch.name}:{name}")

    @property
    def message(self):
        return self.repository.git("log", "-1", "--format=%B", self.branch.name)

    async def examine(self, change):
        return await intake.examine(self.checker, self.git, change)

    async def land(self, change):
        passed = await self.examine(change)
        assert isinstance(passed, Passed), passed
        merge_queue = queue.Queue(self.checker, self.git, self.caller)
        return await merge_queue.land(change, passed.submission)

    @property
    def subjects(self):
        return self.repository.subjects(self.branch.name)


async def landing_on(repository, branch_id="b-1", **options):
    branch, _notes = await opening.open_branch(
        DirectRunner(),
        repository.path,
        branch_id=branch_id,
        title="Shop",
        machine="here",
        **options,
    )
    return Landing(repository, branch)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository with one commit, whose person has no git settings of their own yet."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {"price": "1\n"})
    return repository
