"""Reads tests from what Python's unittest prints.

Verbose output names every test. Other output names only those that fail, and gives totals.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from dsh_switchboard.services.checks.results.naming import unnamed
from dsh_switchboard.services.checks.results.outcomes import Outcome, Test
from dsh_switchboard.services.checks.results.tree import Tree

_TEST = r"([\w./-]+) \(([\w.<>-]*)\)"
_STARTED = re.compile(rf"{_TEST}(?: \.\.\. |$)")
_FAILED = re.compile(rf"(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_TEST}")
_SKIPPED = re.compile(r"""(?:skipped ['"].*['"]|expected failure)$""")
_STATUS = re.compile(r"(?:ok|FAIL|ERROR|unexpected success)$")
_RAN = re.compile(r"Ran (\d{1,9}) tests? in [\d.]+s$")
_VERDICT = re.compile(r"(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$")
_SKIP_TOTAL = re.compile(r"(?:skipped|expected failures)=(\d{1,9})")
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
_RULE = "=" * 70

Address = tuple[str, str]
"""The two parts in which unittest prints a test: its name, and what follows in brackets."""


@dataclass
class _Run:
    """What one run of unittest has printed so far."""

    started: list[tuple[Address, Outcome | None]] = field(default_factory=list)
    failed: dict[Address, None] = field(default_factory=dict)
    """The tests that are listed as failed at the end, in their order."""


def tests_in(lines: list[str], tree: Tree) -> Iterator[Test]:
    """Yield the tests of each run that reached its end. A run that did not has no passes."""
    run = _Run()
    for number, line in enumerate(lines):
        after = lines[number + 1 : number + 4]
        if (failure := _FAILED.match(line)) and number and _lists_failures(lines[number - 1]):
            run.failed[failure[1], failure[2]] = None
        elif (ran := _RAN.match(line)) and len(after) > 1 and (end := _VERDICT.match(after[1])):
            # If a test's status comes next, this was the end of a run inside that test.
            if len(after) > 2 and _STATUS.fullmatch(after[2]):
                run.failed.clear()
                continue
            skipped = sum(map(int, _SKIP_TOTAL.findall(end[1] or "")))
            yield from _tests_of(run, int(ran[1]), skipped, tree)
            run = _Run()
        elif not run.failed:
            if start := _start_in(line, after):
                run.started.append((start, None))
            # What the test prints comes before its status, so the last status is the real one.
            if run.started and (outcome := _status_in(line)):
                run.started[-1] = (run.started[-1][0], outcome)


def _lists_failures(line_before: str) -> bool:
    return line_before == _RULE or line_before.startswith("UNEXPECTED SUCCESS: ")


def _start_in(line: str, after: list[str]) -> Address | None:
    """Return the test that starts in a line. With a docstring, its dots are on the next line."""
    found = _STARTED.match(line)
    if found and (" ... " in line or (after and " ... " in after[0])):
        return found[1], found[2]
    return None


def _status_in(line: str) -> Outcome | None:
    if _SKIPPED.search(line[-2000:]):
        return "skipped"
    if found := _STATUS.search(line[-20:]):
        return "passed" if found[0] == "ok" else "failed"
    return None


def _tests_of(run: _Run, total: int, skipped: int, tree: Tree) -> Iterator[Test]:
    named = [each for each in run.started if each[0] not in run.failed]
    yield from (_test(address, "failed", tree) for address in run.failed)
    # A pipe such as `| tail` leaves a few names, and which ones would change with every new test.
    if len(run.started) >= total:
        yield from (_test(address, outcome or "skipped", tree) for address, outcome in named)
    else:
        failed = sum(name not in _FIXTURES for name, _ in run.failed)
        yield from unnamed(total - failed - skipped, skipped)


def _test(address: Address, outcome: Outcome, tree: Tree) -> Test:
    name, place = address
    place = place.removesuffix(f".{name}")  # Python 3.11 began to repeat the name there.
    if place.startswith("unittest.loader."):  # The whole module failed to load, or was skipped.
        module, title = name, ""
        outcome = "unloadable" if outcome == "failed" else outcome
    elif name.endswith("Module") and name in _FIXTURES:
        module, title = place, name
    else:
        module, _, group = place.rpartition(".")
        title = f"{group}.{name}".lstrip(".")
    return Test(module, title, outcome, tree.test_file(module.replace(".", "/") + ".py"))


def tidied(lines: list[str]) -> list[str]:
    """Return the output without the lines that only say that a test passed."""
    kept: list[str] = []
    for line in lines:
        if line.endswith(" ... ok"):
            if _STARTED.match(line):
                continue
            if kept and _STARTED.fullmatch(kept[-1]):  # This line is the test's docstring.
                kept.pop()
                continue
        kept.append(line)
    return kept
