"""Gives each test a name that is safe to show, is its own, and is the same in every copy."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from dsh_switchboard.core.text import digest, one_line, well_formed
from dsh_switchboard.services.checks.results.outcomes import Outcome, Test, Tests

LONGEST_PART = 200
"""The most characters that a suite or a title has, before the number of a repeated name."""

MOST_TESTS = 200_000
"""A check with more tests than this is not counted."""

OUTSIDE_TESTS = "(outside its tests)"
"""The title for the failure of a file or package in which no single test failed."""


class TooManyResults(Exception):
    """The results are past a limit. Nothing is counted then, since a part would mislead."""


def unnamed(passed: int, skipped: int, failed: int = 0) -> list[Test]:
    """Return tests for a runner that gives only totals. They are numbered by `by_name`.

    The skipped ones come first, so that one more skip always takes the place of a pass.
    """
    if max(passed, skipped, failed) > MOST_TESTS:
        raise TooManyResults
    totals: dict[Outcome, int] = {"skipped": skipped, "passed": passed, "failed": failed}
    return [each for outcome, total in totals.items() for each in [Test("", "", outcome)] * total]


def by_name(found: Iterable[Test], top: Path) -> Tests:
    """Return the tests by name. A name that repeats gets " #2", and a missing one is "#1"."""
    places = sorted({str(top), str(top.resolve()), top.as_posix()}, key=len, reverse=True)

    def clean(text: str) -> str:
        for place in places:
            text = text.replace(place, ".")
        text = one_line(well_formed(text), len(text))
        if len(text) <= LONGEST_PART:
            return text
        return f"{text[: LONGEST_PART - 9]}…{digest(text)[:8]}"

    tests: Tests = {}
    repeats: Counter[str] = Counter()
    for each in found:
        test = first = replace(each, suite=clean(each.suite), title=clean(each.title))
        if test.outcome == "unloadable" and tests.get(test.name) == test:
            continue
        while not test.name or test.name in tests:
            repeats[first.name] += 1
            number = repeats[first.name] + bool(first.name)
            test = replace(first, title=f"{first.title} #{number}".lstrip())
        tests[test.name] = test
        if len(tests) > MOST_TESTS:
            raise TooManyResults
    return tests
