"""Tiny real projects for each test runner, and a way to hand in a change to one of them.

Most are a shop with the functions `label` and `total`, and one test for each, in that order.
"""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from textwrap import dedent

import pytest

from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.landing import opening, queue
from dsh_switchboard.services.landing.changes import Change, SentBack
from dsh_switchboard.services.landing.guard_rules import GuardRules
from dsh_switchboard.services.workspaces.authors import Author
from dsh_switchboard.services.workspaces.folders import remove_tree
from tests.support.landing import DirectRunner, Landing
from tests.support.repositories import Checkout, Repository

# An edit is a file's new text, None to remove the file, or a function of its path.


def swap(old, new):
    def edit(path):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    return edit


def append(text):
    return lambda path: path.write_text(path.read_text() + text)


def moved_from(name):
    return lambda path: (path.parent / name).rename(path)


def apply(top, *edits):
    for name, edit in (each for files in edits for each in files.items()):
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if edit is None:
            assert path.exists()
            remove_tree(path)
        elif callable(edit):
            edit(path)
        else:
            path.write_text(dedent(edit).lstrip("\n"))


@dataclass(frozen=True, eq=False)
class Project:
    runner: str
    layers: tuple[Mapping, ...]
    """The edits that make its first commit."""
    check: str | None
    """The command that every change must pass."""
    rules: GuardRules = field(default_factory=GuardRules)
    setup: str | None = None
    holdout: Mapping | None = None

    def but(self, *edits, **more):
        return replace(self, layers=(*self.layers, *edits), **more)


SHOP_PY = """
def label(name):
    return name.upper()

def total(price, count):
    return price * count
"""
TOTAL_IN_PYTEST = "def test_total():\n    assert shop.total(2, 3) == 6\n"
PYTEST = Project(
    "pytest",
    (
        {
            "shop.py": SHOP_PY,
            "pyproject.toml": '[project]\nname = "shop"\n[tool.pytest.ini_options]\n',
            "tests/test_shop.py": (
                "import pytest\nimport shop\n"
                f"def test_label():\n    assert shop.label('a') == 'A'\n{TOTAL_IN_PYTEST}"
            ),
        },
    ),
    "python -m pytest -q --tb=line",
)

TOTAL_IN_UNITTEST = "    def test_total(self):\n        self.assertEqual(shop.total(2, 3), 6)\n"
UNITTEST = Project(
    "unittest",
    (
        {
            "shop.py": SHOP_PY,
            "tests/__init__.py": "",
            "tests/test_shop.py": (
                "import unittest\nimport shop\nclass Shop(unittest.TestCase):\n"
                "    def test_label(self):\n        self.assertEqual(shop.label('a'), 'A')\n"
                f"{TOTAL_IN_UNITTEST}"
            ),
        },
    ),
    "python -S -m unittest",  # Without the installed packages, Python starts sooner.
)
MAKE = UNITTEST.but({"Makefile": f"test:\n\t{UNITTEST.check}\n"}, check="make test")

NODE_IMPORTS = """
const { describe, test } = require('node:test');
const assert = require('node:assert');
const shop = require('../shop.js');
"""
TOTAL_IN_NODE = "test('total', () => assert.equal(shop.total(2, 3), 6));\n"
NODE = Project(
    "node",
    (
        {
            "package.json": '{"name": "shop", "scripts": {"test": "node --test"}}',
            "shop.js": """
                exports.label = (name) => name.toUpperCase();
                exports.total = (price, count) => price * count;
            """,
            "test/shop.test.js": (
                f"{NODE_IMPORTS}test('label', () => assert.equal(shop.label('a'), 'A'));\n"
                f"{TOTAL_IN_NODE}"
            ),
        },
    ),
    "node --test",
)
NPM = NODE.but(check="npm test")

GO_IMPORTS = 'package shop\nimport "testing"\n'
TOTAL_IN_GO = "func TestTotal(t *testing.T) { if Total(2, 3) != 6 { t.Fail() } }\n"
GO = Project(
    "go",
    (
        {
            "go.mod": "module shop\ngo 1.19\n",
            "shop.go": """
                package shop
                func Label(name string) string { return name + "!" }
                func Total(price, count int) int { return price * count }
            """,
            "shop_test.go": (
                f"{GO_IMPORTS}"
                'func TestLabel(t *testing.T) { if Label("a") != "a!" { t.Fail() } }\n'
                f"{TOTAL_IN_GO}"
            ),
        },
    ),
    "go test -vet=off -ldflags=-s ./...",  # These options halve the time that it takes.
)

CARGO = Project(
    "cargo",
    (
        {
            ".gitignore": "target\nCargo.lock\n",
            "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\n',
            "src/lib.rs": """
                pub fn total(price: i32, count: i32) -> i32 { price * count }
                #[cfg(test)]
                mod tests {
                    #[test] fn total() { assert_eq!(::total(2, 3), 6) }
                }
            """,
        },
    ),
    "cargo test --offline --lib",
)

# No runner gives results here. The check is a script that runs the product, which is one too.
SCRIPTS = Project(
    "shell",
    (
        {
            "shop.sh": "echo $(($1 * $2))\n",
            "want.txt": "6\n",
            "smoke.sh": "set -e\nsh shop.sh 2 3 > out\ngrep -x 6 out\n",
            ".gitignore": "out\n",
        },
    ),
    "sh smoke.sh",
)
GOLDEN = SCRIPTS.but(check="sh shop.sh 2 3 > out && diff out want.txt")
LINTED = UNITTEST.but(
    {"pyproject.toml": '[project]\nname = "shop"\n[tool.ruff.lint]\nselect = ["F"]\n'},
    check="ruff check --no-cache",
)

WRONG = swap("price * count", "price + count")
RIGHT = swap("price + count", "price * count")

# In these the total is wrong from the start. A task brings its own check, or failing is allowed.
RED_PYTEST = PYTEST.but({"shop.py": WRONG}, check=None)
RED_UNITTEST = UNITTEST.but({"shop.py": WRONG}, check=None)
RED_SCRIPTS = SCRIPTS.but({"shop.sh": swap("*", "+")}, check=None)
MAY_FAIL = RED_UNITTEST.but(check=UNITTEST.check, rules=GuardRules(allow_failing=True))

HELD_BACK = UNITTEST.but(
    holdout={
        "tests/test_more.py": """
            import unittest, shop
            class More(unittest.TestCase):
                def test_other_total(self):
                    self.assertEqual(shop.total(4, 5), 20)
        """
    }
)
PROTECTED = UNITTEST.but(
    {"legal/terms.txt": "No refunds.\n", "switchboard.toml": ""},
    rules=GuardRules(protect=["legal/"]),
)


_PROGRAMS = {"node": ["node", "npm"], "go": ["go"], "cargo": ["cargo"]}


def rows(table):
    """Return a table's rows as parameters. Those of one runner stay on one worker."""
    return [
        pytest.param(row, id=row.name, marks=pytest.mark.xdist_group(row.project.runner))
        for row in table
    ]


class Task:
    """A change to a sample project, on a branch that is at the project's first commit."""

    def __init__(self, landing, change):
        self.landing, self.change = landing, change
        self.queue = queue.Queue(landing.checker, landing.git, landing.caller)

    async def hand_in(self):
        """Take the change as far as it goes without a verdict."""
        outcome = await self.landing.examine(self.change)
        if isinstance(outcome, SentBack):
            return outcome
        return await self.queue.land(self.change, outcome.submission)

    async def approve(self, submission):
        findings = submission.findings.allowed_by("the reviewer")
        return await self.queue.land(self.change, replace(submission, findings=findings))

    async def exit_codes_in_authors_copy(self):
        copy = self.landing.git.copy(self.change.directory)
        results = await self.landing.checker.run(self.change.checks, copy, since=0)
        return [each.exit_code for each in results]

    @property
    def commits(self):
        """The messages of the commits that have landed."""
        branch = self.landing.branch
        log = self.landing.repository.git(
            "log", "-z", "--format=%B", f"{branch.base}..{branch.ref}"
        )
        return log.split("\0")[:-1]


class SampleProjects:
    """Makes each project once, so that its rows share its copies and its remembered results."""

    def __init__(self, folder):
        self.folder, self._landings, self._attempts = folder, {}, count(1)

    async def _open(self, project):
        name = f"shop-{len(list(self.folder.iterdir()))}"
        repository = Repository(self.folder / name / "shop")
        apply(repository.path, *project.layers)
        repository.commit("Start", {})
        rules = project.rules
        if project.holdout:
            apply(holdout := self.folder / name / "holdout", project.holdout)
            rules = rules.model_copy(update={"holdout": str(holdout)})
        branch, _notes = await opening.open_branch(
            DirectRunner(),
            repository.path,
            branch_id=name,
            title="Shop",
            machine="here",
            setup=project.setup,
            guard=rules,
        )
        landing = Landing(repository, branch)
        await landing.change("t1", {})
        return landing

    async def task(self, project, *edits, own_check=None, **more):
        for program in _PROGRAMS.get(project.runner, []):
            if shutil.which(program) is None:
                pytest.skip(f"{program} is not installed")
        if project not in self._landings:
            self._landings[project] = await self._open(project)
        landing = self._landings[project]
        branch, copy = landing.branch, Checkout(landing.branch.copy_path("t1"))
        branch.head = branch.base
        landing.repository.git("update-ref", branch.ref, branch.base)
        copy.git("reset", "--hard", branch.base)
        copy.git("clean", "-ffdx")
        copy.git("reflog", "expire", "--expire=all", "--all")
        apply(copy.path, *edits)
        author = Author(writes=str(landing.repository.path))
        own, common = (
            [Check(type="command", target=each, origin=author)] if each else []
            for each in (own_check, project.check)
        )
        change = Change(
            id="t1",
            attempt=next(self._attempts),
            title="Improve the shop",
            directory=copy.path,
            asked_at=0,
            own_checks=own,
            branch_checks=common,
            **more,
        )
        return Task(landing, change)


@pytest.fixture(scope="session")
def _sample_projects(tmp_path_factory):
    return SampleProjects(tmp_path_factory.mktemp("samples"))


@pytest.fixture
def samples(_sample_projects, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("XDG_DATA_HOME", str(_sample_projects.folder / "data"))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("npm_config_update_notifier", "false")
    monkeypatch.setenv("GOPROXY", "off")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    return _sample_projects
