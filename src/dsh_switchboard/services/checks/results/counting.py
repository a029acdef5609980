"""Counts the tests of one run of a check: asks its runners for results, and gathers them.

The runners are asked through the environment, which reaches them through make, npm and scripts.
"""

import json
import re
import shlex
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Self, TypeVar

import anyio
from anyio import to_thread
from junitparser import TestSuite

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.checks.results import (
    cargo_output,
    go_output,
    jest_output,
    junit,
    unittest_output,
)
from dsh_switchboard.services.checks.results.exchange import MOST_RESULT_BYTES, Exchange
from dsh_switchboard.services.checks.results.naming import TooManyResults, by_name
from dsh_switchboard.services.checks.results.outcomes import Test, Tests
from dsh_switchboard.services.checks.results.tree import Tree
from dsh_switchboard.services.workspaces.commands import Result

MOST_OUTPUT_BYTES = 8 * 2**20
"""A check that prints more than this is counted only by its XML."""

_PYTEST_SETTINGS = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
# This matches the setting `addopts`, with the lines on which its value goes on.
_ADDOPTS = re.compile(rb"""^addopts\b.*(?:\n[ \t"'-].*)*""", re.MULTILINE)
_ABOUT_JUNIT = re.compile(rb"^[^#\n]*(--junit-?xml|no:junitxml)", re.MULTILINE)
# pytest prints one of these before it shows anything that a test printed.
_PYTEST_HEADING = re.compile(r"=+ (test session starts|ERRORS|FAILURES|PASSES) =+$")

# This matches quoted text, which is left alone, or else the words that start unittest or Go's
# tests. Go's `-C` must stay the first flag.
_RUNNER = re.compile(
    r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<![^\s;&|(/])"""
    r"(?:(?P<unittest>-m *unittest(?: +discover)?)|(?P<go>go +test)(?! +-C))(?![^\s;&|)])"
)
_VERBOSE = {"unittest": " -v", "go": " -v -count=1"}

T = TypeVar("T")


class Counting:
    """What one run of a check needs so that its tests are counted."""

    def __init__(self, before: Tree, cwd: Path, exchange: Exchange) -> None:
        self._before, self._cwd, self._exchange = before, cwd, exchange
        self.folder = exchange.folder
        """The folder that the check must be able to write."""

    @classmethod
    @asynccontextmanager
    async def prepare(cls, top: Path, cwd: Path, writable: Path | None) -> AsyncIterator[Self]:
        """Prepare for a check in a tree. `writable` is a folder outside it that it can write."""
        before = await to_thread.run_sync(Tree, top, cwd)
        with ExitStack() as cleanup:
            try:
                exchange = Exchange(writable, cleanup)
            except OSError as error:
                message = f"No folder for the results of tests can be made: {error}."
                raise Refusal("write-failed", message) from error
            yield cls(before, cwd, exchange)

    def script_for(self, command: str) -> str:
        """Return a script that runs the command so that its runners give results."""
        pytest_options = ["--continue-on-collection-errors"]
        if not self._configures_junit():
            pytest_options.append(f"--junitxml={self._exchange.pytest_path.as_posix()}")
        hook = json.dumps((self.folder / "hook.cjs").as_posix(), ensure_ascii=False)
        steps = [
            "unset PYTEST_CURRENT_TEST NODE_TEST_CONTEXT",
            f"export SWITCHBOARD_COUNTING={shlex.quote(shlex.join(pytest_options))}",
            'export PYTEST_ADDOPTS="$SWITCHBOARD_COUNTING ${PYTEST_ADDOPTS-}"',
            f'export NODE_OPTIONS={shlex.quote(f"--require {hook}")}" ${{NODE_OPTIONS-}}"',
        ]
        if any(each.endswith("_test.go") for each in self._before.files):
            # The variable replaces the flags in Go's own settings, so Go is asked for those. Its
            # other commands ignore flags in this form. A count keeps it from replaying old passes.
            steps.append('export GOFLAGS="-test.v -test.count=1 $(go env GOFLAGS 2>/dev/null)"')
        return "; ".join((*steps, _made_verbose(command)))

    def _configures_junit(self) -> bool:
        """Return whether pytest's settings name a report, which our option would take away."""
        paths = (str(start / name) for start in self._before.starts for name in _PYTEST_SETTINGS)
        settings = (self._before.read(each, 2**20) for each in paths if each in self._before.files)
        return any(
            _ABOUT_JUNIT.search(each) for text in settings for each in _ADDOPTS.findall(text)
        )

    async def during(self, run: Callable[[], Awaitable[T]]) -> T:
        """Run the check, and take in its results meanwhile."""
        try:
            async with anyio.create_task_group() as reading:
                reading.start_soon(self._exchange.keep_reading)
                result = await run()
                reading.cancel_scope.cancel()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None  # Callers expect a plain refusal.
        return result

    def is_mentioned_in(self, output: str) -> bool:
        """Return whether the output speaks of something that was added for counting."""
        return self.folder.name in output

    def read(self, result: Result) -> tuple[Tests, str]:
        """Return the tests, and the output without the lines that counting caused."""
        lines = result.output.split("\n")
        tests: Tests = {}
        with suppress(TooManyResults, RecursionError, ValueError):  # Such XML is of no use.
            tree = Tree(self._before.top, self._cwd)
            tests = by_name(self._gather(tree, [] if result.is_cut else lines), tree.top)
        lines = [each for each in lines if not self._announces_report(each)]
        return tests, "\n".join(unittest_output.tidied(go_output.tidied(lines))).strip()

    def _announces_report(self, line: str) -> bool:
        return "generated xml file: " in line and self.folder.name in line

    def _gather(self, tree: Tree, lines: list[str]) -> list[Test]:
        pytest = junit.PytestReader(tree)
        from_pytest = junit.suites_in_stream(self._exchange.from_pytest())
        from_node = junit.suites_in_stream(self._exchange.from_node())
        own_reports = list(self._new_reports(tree))
        # A project's own --junitxml wins over ours, so no run of pytest is in both.
        from_pytest += filter(junit.is_from_pytest, own_reports)
        tests = [test for suite in from_pytest for test in pytest.tests_of(suite)]
        tests += (test for suite in from_node for test in junit.tests_of(suite, tree))
        lines = _outside_pytest(lines)
        for reader in (unittest_output, go_output, cargo_output):
            tests += reader.tests_in(lines, tree)
        others = [each for each in own_reports if not junit.is_from_pytest(each)]
        if not (tests or from_pytest):
            tests = [test for suite in others for test in junit.tests_of(suite, tree)]
            if tests:
                return tests
        if not any(map(junit.is_from_jest, from_node)):
            tests += jest_output.tests_in(lines, tree)
        return tests

    def _new_reports(self, tree: Tree) -> Iterator[TestSuite]:
        """Yield the suites of the JUnit files that the check has written into the tree."""
        size = 0
        for path, version in sorted(tree.xml_versions.items()):
            if version != self._before.xml_versions.get(path):
                document = tree.read(path, MOST_RESULT_BYTES)
                suites = junit.suites_in(document)
                size += len(document) if suites else 0
                if size > MOST_RESULT_BYTES:
                    raise TooManyResults
                yield from suites


def _made_verbose(command: str) -> str:
    """Add `-v` wherever a command itself starts unittest or Go's tests.

    unittest has no variable for its options, and a command often sets Go's for its own purposes.
    """
    return _RUNNER.sub(lambda found: found[0] + _VERBOSE.get(found.lastgroup or "", ""), command)


def _outside_pytest(lines: list[str]) -> list[str]:
    """Return the lines that are not pytest's, since its tests may have started other runners."""
    kept: list[str] = []
    start = None
    for line in lines:
        if start is None and line.startswith("=") and _PYTEST_HEADING.match(line):
            start = len(kept)
        kept.append(line)
        if start is not None and "generated xml file: " in line:
            del kept[start:]
            start = None
    return kept
