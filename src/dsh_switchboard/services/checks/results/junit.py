"""Reads tests from JUnit XML: pytest's, that of our hook in Node, and a project's own."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePosixPath

from junitparser import Error, Failure, JUnitXml, JUnitXmlError, Skipped, TestCase, TestSuite

from dsh_switchboard.services.checks.results.outcomes import Outcome, Test
from dsh_switchboard.services.checks.results.tree import Tree

# The hook in Node gives its suites names that start with this, followed by the runner's name.
_FROM_HOOK = "switchboard:"
_COLLECTED = (".py", ".txt", ".rst", ".md", ".ipynb", ".yaml", ".yml")
# pytest writes a parameter's characters so, unless they are ASCII. Surrogates are left escaped.
_ESCAPE = re.compile(r"\\u(?!d[89a-f])([0-9a-f]{4})")
_START_OF_DOCUMENT = re.compile(rb"(?=<\?xml )")


def suites_in(document: bytes) -> list[TestSuite]:
    """Return the suites of a document, or none if it is not JUnit XML."""
    # Entities can be declared only in a DOCTYPE. In UTF-16, which has NULs, one would go unseen.
    start = document.partition(b"<testsuite")
    if not start[1] or b"<!DOCTYPE" in start[0] or b"<!ENTITY" in document or b"\0" in document:
        return []
    with suppress(SyntaxError, ValueError, LookupError, JUnitXmlError):
        return list(JUnitXml.fromstring(document))
    return []


def suites_in_stream(documents: bytes) -> list[TestSuite]:
    """Return the suites of documents that were written one after another.

    A suite that the hook in Node has given an id replaces an earlier one with that id.
    """
    suites = (suite for each in _START_OF_DOCUMENT.split(documents) for suite in suites_in(each))
    latest = {
        suite.name if (suite.name or "").startswith(f"{_FROM_HOOK}node:") else number: suite
        for number, suite in enumerate(suites)
    }
    return list(latest.values())


def is_from_pytest(suite: TestSuite) -> bool:
    return bool(suite.name == "pytest")


def is_from_jest(suite: TestSuite) -> bool:
    return bool(suite.name == f"{_FROM_HOOK}jest")


def tests_of(suite: TestSuite, tree: Tree) -> Iterator[Test]:
    """Yield the tests of a suite that pytest did not write."""
    from_hook = (suite.name or "").startswith(_FROM_HOOK)
    test_file = cache(tree.test_file)
    for case in suite:
        group, title = case.classname or suite.name or "", case.name or ""
        if from_hook:
            group = tree.from_top(group)
            file = group if group in tree.files else None
            yield Test(group, title, _outcome(case) if title else "unloadable", file)
        elif title:
            yield Test(group, title, _outcome(case), test_file(group))


def _outcome(case: TestCase) -> Outcome:
    if any(isinstance(each, Failure | Error) for each in case.result):
        return "failed"
    return "skipped" if any(isinstance(each, Skipped) for each in case.result) else "passed"


class PytestReader:
    """Reads pytest's suites. It gives a file as a dotted name, which is looked up in the tree."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._split = cache(self._split_address)

    def tests_of(self, suite: TestSuite) -> list[Test]:
        tests: dict[tuple[str, str], Test] = {}
        for case in suite:
            # A test in which pytest was made to exit has no name. One that fails and then has an
            # error in its teardown appears twice.
            if case.name:
                test = self._test(case)
                earlier = tests.get((test.suite, test.title))
                if earlier is None or not earlier.has_failed:
                    tests[test.suite, test.title] = test
        not_passed = [each for each in tests.values() if each.outcome != "passed"]
        # With --setup-only, tests that never ran look like passes, but the total leaves them out.
        if (suite.tests or 0) < len(tests) - len(not_passed):
            return not_passed
        return list(tests.values())

    def _test(self, case: TestCase) -> Test:
        messages = {each.message for each in case.result}
        if messages & {"collection failure", "collection skipped"}:
            path, file, _ = self._split(".".join(filter(None, (case.classname, case.name))))
            return Test(path, "", "skipped" if _outcome(case) == "skipped" else "unloadable", file)
        path, file, classes = self._split(case.classname or "")
        # A doctest is named after its module, or after the text file that it is in.
        function = case.name.partition("[")[0]
        is_doctest = "." in function or (
            function == PurePosixPath(path).stem and not function.startswith("test")
        )
        title = "::".join((*classes, _ESCAPE.sub(lambda found: chr(int(found[1], 16)), case.name)))
        return Test(path, title, _outcome(case), None if is_doctest else file)

    def _split_address(self, address: str) -> tuple[str, str | None, list[str]]:
        """Split a name such as `tests.test_a.TestX` into a suite, a test file and classes."""
        # If pytest finds settings above the tree, its names start there and differ between copies.
        way_in = f".{self._tree.top.parent.name}.{self._tree.top.name}."
        parts = f".{address}".split(way_in, 1)[-1].removeprefix(".").split(".", 50)
        for length in range(len(parts), 0, -1):
            if paths := self._paths.get(".".join(parts[:length])):
                path = min(paths)
                return self._tree.near(path) or path, self._tree.test_file(path), parts[length:]
        return "/".join(parts), None, []

    @cached_property
    def _paths(self) -> dict[str, set[str]]:
        """The paths that each dotted name can stand for, from whichever folder pytest started."""
        paths = defaultdict(set)
        for file in self._tree.files:
            if file.endswith(_COLLECTED):
                parts = file.split("/")
                for path in ("/".join(parts[start:]) for start in range(len(parts))):
                    paths[path.removesuffix(".py").replace("/", ".")].add(path)
        return paths
