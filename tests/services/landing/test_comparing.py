"""Comparing the tests of two runs."""

import pytest

from dsh_switchboard.services.checks import results
from dsh_switchboard.services.checks.definitions import Check, CheckResult
from dsh_switchboard.services.landing.guard import comparing


def parsed(text):
    """Read tests such as `a::x b::y=skipped`. One with no outcome has passed."""
    found = []
    for each in text.split():
        name, _, outcome = each.partition("=")
        suite, _, title = name.partition("::")
        found.append(results.Test(suite, title, outcome or "passed"))
    return {test.name: test for test in found}


@pytest.mark.parametrize(
    ("before", "after", "lost", "added"),
    [
        ("a::x", "a::x a::y a::z=skipped", "", "a::y"),
        ("a::x a::y", "a::x=skipped", "a::x a::y", ""),
        ("a::x=skipped", "", "", ""),
        ("a::x", "b::x", "", ""),
        ("a::x", "b::x=skipped", "a::x", ""),
        ("a::x", "a::x=skipped b::x", "a::x", "b::x"),
        ("a::x b::x", "c::x", "b::x", ""),
        ("a::Shop.x", "a.py::Shop::x", "", ""),
        ("a::x[0x1f]", "a::x[0x2e]", "", ""),
        ("a::x", "a::y", "a::x", "a::y"),
        ("a::x=failed", "b::x", "a::x", "b::x"),
        ("a=unloadable", "a::x", "", "a::x"),
        ("a=unloadable", "a=skipped", "a", ""),
        ("a::B.setUpClass=failed", "a::B.x", "", "a::B.x"),
        ("a::B.setUpClass=failed", "a::B.setUpClass=skipped a::y", "a::B.setUpClass", "a::y"),
        ("a::B.setUpClass=failed b::x", "b::x", "a::B.setUpClass", ""),
        ("::#1 ::#2", "::#1", "#2", ""),
        ("::#1 ::#2", "a::x a::y", "", ""),
        ("a::x a::y", "::#1", "a::y", ""),
        ("::#1 a::x=failed", "::#1 ::#2 ::#3", "", "#3"),
    ],
)
def test_a_test_is_lost_unless_it_runs_or_a_new_one_stands_for_it(before, after, lost, added):
    comparison = comparing.compare(parsed(before), parsed(after))

    assert (comparison.lost, comparison.added) == (lost.split(), added.split())


def test_each_test_that_may_be_renamed_needs_a_new_one_of_its_own():
    comparison = comparing.compare(parsed("a::x a::y"), parsed("a::z"), {"a::x", "a::y"})

    assert (comparison.lost, comparison.added) == (["a::y"], [])


def run(tests, exit_code):
    asked = {"type": "command", "target": "check"}
    result = CheckResult(**asked, verified=exit_code == 0, evidence="", exit_code=exit_code)
    return comparing.Run(Check(**asked), result, parsed(tests))


@pytest.mark.parametrize(
    ("now", "before", "allow_failing", "failures"),
    [
        (("a::x", 0), ("a::x", 0), False, ""),
        (("a::x", 1), ("a::x", 1), True, "`check`"),
        (("a::x=failed", None), ("a::x=failed", 1), True, "`check`"),
        (("a::x=failed", 0), ("a::x", 0), False, "a::x"),
        (("a::x=failed", 0), ("a::x=failed", 0), False, ""),
        (("a::x=failed", 0), ("a::x=failed", 1), False, "a::x"),
        (("a::x=failed a::y=failed", 1), ("a::x=failed a::y", 1), True, "a::y"),
        (("a::x=failed", 1), ("a=unloadable", 1), True, ""),
        (("a=unloadable", 1), ("a::x=failed", 1), True, "a"),
    ],
)
def test_a_failure_is_excused_only_if_the_branch_has_it(now, before, allow_failing, failures):
    found = comparing.failures(run(*now), run(*before), allow_failing=allow_failing)

    assert found == set(failures.split())
