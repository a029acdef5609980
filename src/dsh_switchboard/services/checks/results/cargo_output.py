"""Reads tests from what `cargo test` prints. With `-q` it names only the tests that fail."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from dsh_switchboard.services.checks.results.naming import OUTSIDE_TESTS, unnamed
from dsh_switchboard.services.checks.results.outcomes import Outcome, Test
from dsh_switchboard.services.checks.results.tree import Tree

# On one core a test is named before it runs. If it ends its program, Cargo goes on in that line.
_INDENT = r"(?:test \S+ \.\.\.)? +"
_PROGRAM = re.compile(
    rf"{_INDENT}Running (unittests )?(\S+\.rs) \(.*[/\\](\w+)-[0-9a-f]+(?:\.exe)?\)$"
)
_DOC_TESTS = re.compile(rf"{_INDENT}Doc-tests (\S+)$")
_START = re.compile(r"running \d+ tests?$")
_TEST = re.compile(r"test (.+?) \.\.\. (.*)")
_TOTALS = re.compile(r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored;")
_NOT_COMPILED = re.compile(r"error: could not compile `([^`]+)`(?: \(test \"([^\"]+)\"\))?")
# This matches what Rust adds to a test's name: a doc-test's line, and how the test is run.
_ADDITIONS = re.compile(r"(?: -)? ?\(line \d+\)| - (?:should panic|compile fail|compile)$")


@dataclass
class _Program:
    """What one program of tests has printed so far."""

    suite: str = ""
    file: str | None = None
    has_started: bool = False
    outcomes: dict[str, Outcome | None] = field(default_factory=dict)
    failed: list[str] | None = None
    """The list of failed tests, once the program has begun to report on them."""

    def test(self, name: str, outcome: Outcome) -> Test:
        return Test(self.suite, _ADDITIONS.sub("", name), outcome, self.file)

    def finished(self, passed: int, ignored: int) -> Iterator[Test]:
        failed = dict.fromkeys(self.failed or ())
        # Tests end in any order, and the order decides which of two namesakes is the second.
        for name in sorted(self.outcomes | failed, key=lambda each: (len(each), each)):
            yield self.test(name, "failed" if name in failed else self.outcomes[name] or "passed")
        if not self.outcomes:
            yield from unnamed(passed, ignored)

    def cut_short(self) -> Iterator[Test]:
        """Yield the tests of a program that ended before its totals, if it had started."""
        if self.has_started:
            yield from (self.test(name, each or "failed") for name, each in self.outcomes.items())
            yield self.test(OUTSIDE_TESTS, "failed")


def tests_in(lines: list[str], tree: Tree) -> Iterator[Test]:
    program = _Program()
    for line in lines:
        line = line[:2000]
        if program.failed is not None:
            # What the failed tests printed comes first, and could look like anything.
            if line == "failures:":
                program.failed = []
            elif line.startswith("    "):
                program.failed.append(line.strip())
            elif (totals := _TOTALS.match(line)) and int(totals[2]) == len(program.failed) > 0:
                yield from program.finished(int(totals[1]), int(totals[3]))
                program = _Program(program.suite, program.file)
        elif next_program := _program_in(line, tree):
            yield from program.cut_short()
            program = next_program
        elif _START.match(line):
            yield from program.cut_short()
            program = _Program(program.suite, program.file, has_started=True)
        elif broken := _NOT_COMPILED.match(line):
            suite = f"tests/{broken[2]}.rs" if broken[2] else broken[1].replace("-", "_")
            yield Test(suite, "", "unloadable", _file_of_tests(suite, tree))
        elif not program.has_started:
            continue
        elif line == "failures:":
            program.failed = []
        elif test := _TEST.match(line):
            program.outcomes[test[1].removesuffix(" - should panic")] = _outcome_of(test[2])
        elif totals := _TOTALS.match(line):
            yield from program.finished(int(totals[1]), int(totals[3]))
            program = _Program(program.suite, program.file)
    yield from program.cut_short()


def _program_in(line: str, tree: Tree) -> _Program | None:
    if found := _DOC_TESTS.match(line):
        return _Program(found[1].replace("-", "_"))
    if found := _PROGRAM.match(line):
        path = found[2].replace("\\", "/")
        return _Program(found[3]) if found[1] else _Program(path, _file_of_tests(path, tree))
    return None


def _outcome_of(status: str) -> Outcome | None:
    """Return the outcome that a status names. With `--nocapture` it can be a test's own text."""
    if status == "ignored" or status.startswith("ignored, "):
        return "skipped"
    return "passed" if status == "ok" else None


def _file_of_tests(path: str, tree: Tree) -> str | None:
    """Return a program's file, unless it is the product's, which has its tests inside."""
    return tree.test_file(path) if "/tests/" in f"/{path}" else None
