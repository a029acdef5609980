"""Comparing the tests of two runs of a check. Nothing here runs anything."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass

from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.checks.definitions import Check, CheckResult
from dsh_switchboard.services.checks.results import Test, Tests
from dsh_switchboard.services.checks.results.naming import OUTSIDE_TESTS

# These parts of a title can differ between two runs of one test: its parameters, and any number.
_VARYING = re.compile(r"\[.*\]|0x[0-9a-f]+|\d+", re.DOTALL)
# This matches the classes or groups at the start of a title, which each runner writes its own way.
_CLASSES = re.compile(r"^(?:\w+(?:::|\.))+")
_STOPPED_EARLY = re.compile(r"!!! .*stopping after \d+ failures")
_CLASH = re.compile(
    r"address already in use|EADDRINUSE|port is already allocated|port \d+ is (?:already )?in use"
    r"|database is locked|is being accessed by other users",
    re.IGNORECASE,
)
_FAIL_FAST = re.compile(r"-failfast\b|--bail\b|unittest\b[^;&|]* -\w?f\b")
_CLASS_FIXTURE = re.compile(r"\b(?:setUp|tearDown)(?:Class|Module)$")


@dataclass(frozen=True)
class Run:
    """One run of one command."""

    check: Check
    result: CheckResult
    tests: Tests
    was_crowded: bool = False
    """Whether other runs of the checks went on beside it."""

    @property
    def label(self) -> str:
        """What stands for the whole command, where it fails and names no test."""
        return f"`{one_line(self.check.target, 200)}`"

    @property
    def failed_tests(self) -> list[Test]:
        return [test for test in self.tests.values() if test.has_failed]

    @property
    def shows_clash(self) -> bool:
        """Whether its output speaks of a port or a database that something else was using."""
        return bool(_CLASH.search(self.result.output))

    @property
    def has_stopped_early(self) -> bool:
        """Whether its runner has left tests out because one has failed."""
        command = self.check.target
        is_cargo = "cargo test" in command and "--no-fail-fast" not in command
        says_so = _STOPPED_EARLY.search(self.result.output) or _FAIL_FAST.search(command)
        return bool(self.failed_tests and (is_cargo or says_so))

    @property
    def passed_tests(self) -> set[str]:
        return {name for name, test in self.tests.items() if test.outcome == "passed"}


def of_check(runs: Iterable[Run], check: Check) -> Run | None:
    return next((run for run in runs if run.check is check), None)


def count_passed(runs: Iterable[Run]) -> int | None:
    """Return the number of tests that have passed, or None if no run has given results."""
    counted = [run for run in runs if run.tests]
    return len({name for run in counted for name in run.passed_tests}) if counted else None


def had_failed(test: Test, before: Tests) -> bool:
    """Return whether a test failed before, by itself or because its file could not be loaded."""
    earlier = before.get(test.name) or before.get(test.suite)
    return earlier is not None and earlier.has_failed


def failures(run: Run, before: Run | None = None, *, allow_failing: bool = False) -> set[str]:
    """Return what counts against a run: its failed tests or, if it names none, its label.

    A failed test counts even if the command exits with 0. It is excused only if it fails on the
    branch too, which is `before`, and either the person or the command itself allows that. The
    person cannot if the failure keeps other tests from running.
    """
    failed = run.failed_tests
    was_cut_off = run.check.is_command and run.result.exit_code is None
    if was_cut_off or not (failed or run.result.verified):
        return {run.label}
    allow_failing = allow_failing and not run.has_stopped_early
    if before and (allow_failing or (before.result.verified and run.result.verified)):
        failed = [test for test in failed if not had_failed(test, before.tests)]
    return {test.name for test in failed}


def is_not_found(test: Test, after: Tests, added_files: Collection[str]) -> bool:
    """Return whether a run has failed only to find a test that is there `after` the change.

    When unittest is asked for a module, class or method that does not exist, it reports a file of
    that name which cannot be loaded.
    """
    if test.outcome != "unloadable" or test.file:
        return False
    return any(
        test.suite in each.title.split(".")
        or (each.file in added_files and test.suite in each.suite.split("."))
        for each in after.values()
    )


def _places(test: Test) -> Iterator[tuple[str, str]]:
    """Yield the suite and each group that a test is in, with the suite also as its file."""
    groups = test.title.split(" > ")
    for suite in {test.suite, test.file or test.suite}:
        yield from ((suite, " > ".join(groups[:depth])) for depth in range(len(groups)))


def _failed_place(test: Test) -> tuple[str, str]:
    """Return the place for which a failure may stand, as when a file or a group cannot be set up.

    A runner reports such a failure as if it were a test, and that is gone once it is mended.
    """
    is_of_suite = test.title == OUTSIDE_TESTS or _CLASS_FIXTURE.search(test.title)
    return test.file or test.suite, "" if is_of_suite else test.title


def _is_numbered(test: Test) -> bool:
    return not test.suite and test.title.startswith("#")


@dataclass(frozen=True)
class Comparison:
    lost: list[str]
    """The tests that ran before, and are now skipped or gone."""
    added: list[str]


def compare(before: Tests, after: Tests, may_be_renamed: Collection[str] = ()) -> Comparison:
    """Find the tests that no longer run, and the new ones, leaving out those that have moved.

    Each test that is gone needs a new one to stand for it: one with its title in another place, or
    with other parameters. For one in `may_be_renamed`, any new test will do.
    """
    new = {it.name: it for it in after.values() if it.name not in before and it.outcome == "passed"}
    places_that_ran = {
        place for test in after.values() if test.outcome != "skipped" for place in _places(test)
    }
    lost, gone = [], []
    for name, test in before.items():
        if test.outcome == "skipped":
            continue
        if name not in after and test.has_failed and _failed_place(test) in places_that_ran:
            continue
        if test.outcome == "unloadable":
            if (test.suite, "") not in places_that_ran:
                lost.append(name)
        elif name not in after:
            gone.append(test)
        elif after[name].outcome == "skipped":
            lost.append(name)

    def match(key: Callable[[Test], Hashable], only: Callable[[Test], bool]) -> None:
        candidates = defaultdict(list)
        for each in new.values():
            candidates[key(each)].append(each.name)
        unmatched = []
        for each in gone:
            if only(each) and candidates[key(each)]:
                del new[candidates[key(each)].pop()]
            else:
                unmatched.append(each)
        gone[:] = unmatched

    def passed(test: Test) -> bool:
        return test.outcome == "passed" or test.name in may_be_renamed

    match(lambda test: _CLASSES.sub("", test.title), only=passed)
    match(lambda test: (test.suite, _VARYING.sub("", test.title)), only=passed)
    match(lambda test: None, only=lambda test: test.name in may_be_renamed)
    # A runner that gives only totals numbers the tests that pass, so any test may be one of those.
    match(lambda test: None, only=lambda test: test.outcome == "passed" and _is_numbered(test))
    numbered = [name for name, test in new.items() if _is_numbered(test)][: len(gone)]
    lost += (test.name for test in gone[len(numbered) :])
    return Comparison(lost=sorted(lost), added=sorted(new.keys() - numbered))
