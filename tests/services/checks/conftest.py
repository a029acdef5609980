"""A project in a copy, whose checks run real test runners with no host."""

import os
import shutil
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from dsh_switchboard.host.agents import View
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import opening
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.workspaces.authors import Author
from dsh_switchboard.services.workspaces.commands import run_directly
from tests.support.repositories import Repository

RUNNERS = Path(sys.prefix, "runners", "node_modules", ".bin")


class DirectRunner:
    run = staticmethod(run_directly)


class Project:
    def __init__(self, copy, runner):
        self.copy, self.path = copy, copy.path
        self.checker = Checker(runner, View())
        self.author = Author(writes=str(copy.path))
        self.path.mkdir(parents=True)

    def needs(self, *programs):
        for program in programs:
            if shutil.which(program) is None:
                pytest.skip(f"{program} is not installed")

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")

    async def count(self, command, **more):
        """Run a check, keep its `result` and `tests`, and return each test's outcome by name."""
        check = Check(type="command", target=command, origin=self.author, **more)
        self.result, self.tests = await self.checker.run_counting(check, self.copy)
        assert list(self.copy.root.iterdir()) == [self.path]
        return {name: test.outcome for name, test in self.tests.items()}


@pytest.fixture
async def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "our data"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    folders = (Path(sys.executable).parent, RUNNERS, os.environ["PATH"])
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    repository = Repository(tmp_path / "shop")
    repository.commit("Start", {})
    branch, _notes = await opening.open_branch(
        DirectRunner(), repository.path, branch_id="b-1", title="Shop", machine="here"
    )
    copy = BranchGit(branch, DirectRunner(), None).copy(branch.copy_path("t1"))
    return Project(copy, DirectRunner())
