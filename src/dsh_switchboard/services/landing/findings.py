"""What the guard has found out about a starting commit and about a change, as it is stored."""

import re
from collections.abc import Collection
from typing import Self

from dsh_switchboard.core.text import one_line, some_of
from dsh_switchboard.host.wire import Data

TEST_NAME_CHARACTERS = 200
"""A test's name is cut to this length wherever it is shown."""
THE_PLAN = "the plan"
"""Who has allowed a change of tests, if the task has the line `tests: may change`."""
THE_PERSON = "the person"
"""Who has, with `task accept`. No agent's name has a space, so none can pass for these two."""


class Start(Data):
    """How the branch's checks have fared before any work."""

    obstacle: str | None = None
    """Why they could not be run, as part of a sentence. That may be a setup that fails."""
    failure: str | None = None
    """The evidence of the first check that fails."""
    passed: int | None = None
    """The number of tests that pass, or None if they were not counted."""
    failing: int = 0
    must_be_mended: list[str] = []
    """The commands that fail and name no test, so that nothing in them can be excused."""
    flaky: list[str] = []
    held_back_failing: list[str] = []


class Permission(Data):
    """Somebody's word that a change may break tests that were there before."""

    by: str
    tests: list[str]
    """The tests that had been found to break by then."""


class Findings(Data):
    judged: str = ""
    """A hash of all that the findings depend on. While it is the same, nothing is run again."""

    tests_before: int | None = None
    """The number of tests that passed on the branch, or None if they were not counted."""
    tests_after: int | None = None
    still_failing: int = 0
    """The number of tests that failed on the branch, and were allowed to go on failing."""
    uncounted: list[str] = []
    """The commands that gave no results of single tests."""

    renamed: list[str] = []
    """The old names of the tests that new ones are taken to stand for."""
    added: list[str] = []
    added_that_fail_without: int = 0
    """The number of added tests that were seen to fail, or not to load, without the change."""
    added_that_pass_without: list[str] = []

    judging_files: list[str] = []
    """The files on the judging side that were edited or removed, and added configuration."""
    ran_old_tests: bool = False
    """Whether the checks also ran with the judging side as it is on the branch."""
    changed_tests: list[str] = []
    """The old tests that now fail or do not run. Where tests have no names, their files."""
    has_lost_all_tests: bool = False
    """Whether a check that ran tests on the branch now has none that passes."""
    case: str = ""
    """What whoever gives the verdict is shown: how those tests fail, and the hunks."""
    permission: Permission | None = None

    held_back: int | None = None
    """The number of held-back tests that passed, or None if the branch has none."""
    held_back_waiting: int = 0
    """The number of held-back tests or files that do not pass yet, and are left to a later task."""
    flaky: list[str] = []
    has_clashed: bool = False
    """Whether a run of its checks was kept from a port or a database by another run."""

    @property
    def needs_verdict(self) -> bool:
        allowed = self.permission.tests if self.permission else []
        return not set(self.changed_tests) <= set(allowed)

    def allowed_by(self, name: str) -> Self:
        permission = Permission(by=name, tests=self.changed_tests)
        return self.model_copy(update={"permission": permission})


def some_tests(names: Collection[str], most: int = 20) -> str:
    return some_of([one_line(each, TEST_NAME_CHARACTERS) for each in sorted(names)], most)


def is_unnamed(test: str) -> bool:
    """Return whether a test is known only by a number, since its runner gives just totals."""
    return re.fullmatch(r"#\d+", test) is not None
