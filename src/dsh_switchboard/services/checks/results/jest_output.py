"""Reads Jest's totals, for a script that sets `NODE_OPTIONS` and so removes our hook."""

import re
from collections.abc import Iterator

from dsh_switchboard.services.checks.results.naming import unnamed
from dsh_switchboard.services.checks.results.outcomes import Test
from dsh_switchboard.services.checks.results.tree import Tree

_FAILED_FILE = re.compile(r" ?FAIL +(.+?)(?: \([\d.]+ m?s.*\))?$")
_FAILURE = re.compile(r"  ● (?!Console$)(.+)")
_TOTAL = re.compile(r"(\d{1,9}) (passed|failed|skipped|todo)")


def tests_in(lines: list[str], tree: Tree) -> Iterator[Test]:
    """Yield the tests that failed by name, and the others with none."""
    suite = line_before = ""
    failures: dict[Test, None] = {}  # Jest repeats them in its summary.
    for line in lines:
        if found := _FAILED_FILE.match(line[:500]):
            suite = found[1].removeprefix("./")
        elif suite and (found := _FAILURE.match(line)):
            if found[1] == "Test suite failed to run":
                failures[Test(suite, "", "unloadable", tree.test_file(suite))] = None
            else:
                title = found[1].replace(" › ", " > ")
                failures[Test(suite, title, "failed", tree.test_file(suite))] = None
        elif line.startswith("Tests: ") and line_before.startswith("Test Suites: "):
            totals = {kind: int(number) for number, kind in _TOTAL.findall(line)}
            named = sum(each.outcome == "failed" for each in failures)
            skipped = totals.get("skipped", 0) + totals.get("todo", 0)
            yield from failures
            yield from unnamed(totals.get("passed", 0), skipped, totals.get("failed", 0) - named)
            suite, failures = "", {}
        line_before = line
