"""What became of one test, in terms that are the same for every runner."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["passed", "failed", "skipped", "unloadable"]
"""An expected failure counts as skipped. `unloadable` stands for a whole file or package of tests
that could not be imported or compiled, and whose tests are therefore unknown."""


@dataclass(frozen=True)
class Test:
    suite: str
    """The file, package or module that the test is in. It is empty if the runner does not say."""
    title: str
    """The test's name within its suite. It is empty for an unloadable suite."""
    outcome: Outcome
    file: str | None = None
    """The test's file, from the top of the tree, if known. A doctest has none."""

    @property
    def name(self) -> str:
        return "::".join(filter(None, (self.suite, self.title)))

    @property
    def has_failed(self) -> bool:
        return self.outcome in ("failed", "unloadable")


Tests = dict[str, Test]
"""The tests of one run of a check, by name. It is empty if the check gave no results."""
