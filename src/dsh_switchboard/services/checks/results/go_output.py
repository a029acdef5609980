"""Reads tests from what `go test -v` or `go test -json` prints."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from dsh_switchboard.services.checks.results.naming import OUTSIDE_TESTS
from dsh_switchboard.services.checks.results.outcomes import Outcome, Test
from dsh_switchboard.services.checks.results.tree import Tree

# These two can follow text that a test printed with no end of line.
_PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME) +(\S*)$")
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \([\d.]+s\)$")
_END_OF_PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)(?:\t| \[\w+ failed\]|$)")
_FUNCTION = re.compile(rb"^func ((?:Test|Example|Fuzz)[^\s(]*)\(", re.MULTILINE)
_OUTCOMES: dict[str, Outcome] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_LONGEST_LINE = 2000


@dataclass
class _Started:
    name: str
    outcome: Outcome | None = None


def tests_in(lines: list[str], tree: Tree) -> Iterator[Test]:
    """Yield the tests of each package. A test that started and did not end has failed."""
    files = None
    for package, has_passed, started in _packages(_as_text(lines)):
        files = files or _TestFiles(tree)
        tests = [
            Test(package, each.name, each.outcome or "failed", files.find(package, each.name))
            for each in started
        ]
        yield from tests
        if not has_passed and not tests:
            yield Test(package, "", "unloadable")
        elif not has_passed and not any(each.has_failed for each in tests):
            yield Test(package, OUTSIDE_TESTS, "failed")


def _as_text(lines: list[str]) -> list[str]:
    """Turn JSON events back into the lines that they stand for, a package at a time."""
    plain: list[str] = []
    printed = defaultdict(list)
    for line in lines:
        if not line.startswith(('{"Time":', '{"Action":')):
            plain.append(line)
            continue
        with suppress(ValueError, KeyError):
            event = json.loads(line)
            printed[str(event["Package"])].append(str(event["Output"]))
    return plain + [line for each in printed.values() for line in "".join(each).split("\n")]


def _event_in(line: str) -> tuple[str, str] | None:
    """Return what a line says has happened, and to which test."""
    line_end = line[-_LONGEST_LINE:]
    if result := _RESULT.search(line_end):
        return result[1], result[2]
    # An indented line is something that a test has logged.
    if not line.startswith("    ") and (progress := _PROGRESS.search(line_end)):
        return progress[1], progress[2]
    return None


def _packages(lines: list[str]) -> Iterator[tuple[str, bool, list[_Started]]]:
    """Yield each package's name, whether it passed, and its tests."""
    events = [_event_in(line) for line in lines]
    ended = _starts_that_end(events)
    started: list[_Started] = []
    running: dict[str, int] = {}  # The places in `started` of the tests whose ends are to come.
    for number, (line, event) in enumerate(zip(lines, events, strict=True)):
        if event and event[0] == "RUN":
            if number in ended:
                running[event[1]] = len(started)
            started.append(_Started(event[1]))
        elif event and event[0] in _OUTCOMES and event[1] in running:
            started[running.pop(event[1])].outcome = _OUTCOMES[event[0]]
        elif end := _END_OF_PACKAGE.match(line):
            if running:  # A test that is still going has run `go test` itself.
                del started[next(reversed(running.values())) + 1 :]
            else:
                yield end[2], end[1] != "FAIL", started
                started = []


def _starts_that_end(events: list[tuple[str, str] | None]) -> set[int]:
    """Return the numbers of the lines that start a test whose result follows."""
    last_start: dict[str, int] = {}
    ended = set()
    for number, event in enumerate(events):
        if event and event[0] == "RUN":
            last_start[event[1]] = number
        elif event and event[0] in _OUTCOMES and event[1] in last_start:
            ended.add(last_start.pop(event[1]))
    return ended


class _TestFiles:
    """Finds the file of a test, which Go does not print."""

    def __init__(self, tree: Tree) -> None:
        self._files: dict[str, dict[str, str]] = defaultdict(dict)
        for path in tree.files:
            if path.endswith("_test.go"):
                for name in _FUNCTION.findall(tree.read(path, 2**22)):
                    self._files[name.decode(errors="replace")][path.rpartition("/")[0]] = path

    def find(self, package: str, test: str) -> str | None:
        by_folder = self._files.get(test.partition("/")[0], {})
        if len(by_folder) == 1:
            return next(iter(by_folder.values()))
        # A package's name ends in its folder, which is empty at the top of the tree.
        parts = package.split("/")
        folders = ("/".join(parts[start:]) for start in range(len(parts) + 1))
        return next((by_folder[each] for each in folders if each in by_folder), None)


def tidied(lines: list[str]) -> list[str]:
    """Return the output without the progress and the logs of passing tests, which `-v` adds."""
    kept: list[str | None] = []
    # These are the places in `kept` of what each test has logged.
    logs: dict[str, list[int]] = defaultdict(list)
    current = None
    first_line = None  # Where the package's lines in `kept` begin, after its last failure.
    for line in lines:
        event = _event_in(line)
        if event and event[0] != "FAIL":
            first_line = len(kept) if first_line is None else first_line
            current = event[1]
            for place in logs.pop(current, ()) if event[0] in _OUTCOMES else ():
                kept[place] = None
            continue
        if end := _END_OF_PACKAGE.match(line):
            if end[1] != "FAIL" and first_line is not None:
                del kept[first_line:]
            logs.clear()
            current = first_line = None
        elif event:
            first_line = None
        elif current and line.startswith("    "):
            logs[current].append(len(kept))
        kept.append(line)
    return [each for each in kept if each is not None]
