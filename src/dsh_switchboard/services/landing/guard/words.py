"""What the guard says: to an author, to whoever gives a verdict, and in a commit's message."""

import re
from collections import Counter
from collections.abc import Collection

from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.landing import evidence
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.findings import (
    TEST_NAME_CHARACTERS,
    Findings,
    is_unnamed,
    some_tests,
)
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.guard.comparing import Run
from dsh_switchboard.services.landing.guard.judging_side import JudgingSide
from dsh_switchboard.services.landing.guard.old_tests import Judgement
from dsh_switchboard.services.workspaces.git import readable_name

_NAMES_SHOWN = 200
_OUTPUT_CHARACTERS = 3500
_HUNKS_CHARACTERS = 20_000
_FILES_IN_HUNKS = 200
# This matches pytest's parameters and the name of Go's subtest, which often give the answer away.
_CASE = re.compile(r"(?<=\w)\[.*\](?: #\d+)?$|(?P<go>::Test\w*)/.*", re.DOTALL)


def _list(names: Collection[str]) -> str:
    """List tests or, if there are too many, their files with a count for each."""
    items = sorted(names)
    if len(items) > _NAMES_SHOWN:
        by_suite = Counter(name.partition("::")[0] for name in items)
        items = [f"{suite}: {count:,} of its tests" for suite, count in by_suite.items()]
    lines = [f"- {one_line(each, TEST_NAME_CHARACTERS)}" for each in items[:_NAMES_SHOWN]]
    if len(items) > _NAMES_SHOWN:
        lines.append(f"- and {len(items) - _NAMES_SHOWN:,} more files")
    return "\n".join(lines)


def fails_in_clean_copy(said: str, branch: Branch, *, is_behind: bool) -> str:
    """Say where a change has failed. With `is_behind`, it was with work that its author lacks."""
    if is_behind:
        return f"It fails once merged with {branch.name}, in a clean copy. {said}"
    return f"It fails in a clean copy.\n{said}"


def tests_fail(run: Run, failures: set[str], branch: Branch) -> str:
    said = evidence.check_failed(run.result, branch, run.failed_tests)
    if run.result.verified:
        said = f"Tests fail, though the command exits with 0. {said}"
    elif len(failures) < len(run.failed_tests):
        said = f"Only tests that fail on the branch may, and not {some_tests(failures)}.\n{said}"
    return said


def no_test_ran(run: Run) -> str:
    return (
        f"{run.label} ends before it has run any test, and it runs some without your change. "
        f"Exiting with 0 is not a pass.\n{run.result.output[-_OUTPUT_CHARACTERS:]}"
    ).strip()


def flaky(names: set[str]) -> str:
    return (
        f"It brings a flaky test, which has both failed and passed on the same files: "
        f"{some_tests(names)}. Find the cause, and make it pass every time. Handing in the same "
        "files again will not help."
    )


def held_back_tests_fail(failed: set[str], never_loaded: set[str]) -> str:
    names = {_CASE.sub(r"\g<go>", each) for each in failed}
    said = (
        "It fails tests that the person has held back, which no agent can read: "
        f"{some_tests(names)}."
    )
    if failed - never_loaded:
        said += " Make the code right in general, and not only for the tests that you can see."
    if never_loaded:
        said += (
            f" {some_tests(never_loaded)} could not be loaded before this task either. The last "
            "task must see to that, so look for something that the plan names and the code lacks."
        )
    return said


async def case(commits: Commits, side: JudgingSide, old: Judgement) -> str:
    """Return the tests that need a verdict, how they fail, and the hunks on the judging side."""
    parts = []
    if old.broken:
        parts.append(f"As they were written, these fail on the new code:\n{_list(old.broken)}")
    # A runner that names only its failures has numbers for the rest, and a failure takes one away.
    if untried := {each for each in old.untried - old.broken if not is_unnamed(each)}:
        parts.append(f"The runner stopped before these, which may fail too:\n{_list(untried)}")
    if lost := old.lost - old.broken - old.untried:
        parts.append(f"These ran before, and are now skipped or gone:\n{_list(lost)}")
    parts += [
        f"With the old tests and settings, {heading}\n{evidence.useful_part(output)}"
        for heading, _, output in (each.partition("\n") for each in old.outputs[:3])
    ]
    return "\n\n".join(filter(None, [*parts, await hunks(commits, side)]))


async def hunks(commits: Commits, side: JudgingSide) -> str:
    files = [it for it in (*side.files, *sorted(side.added_tests)) if it == readable_name(it)]
    if not files:
        return ""
    diff = await commits.git.diff(
        side.head, side.candidate, longest=_HUNKS_CHARACTERS, only=files[:_FILES_IN_HUNKS]
    )
    return f"What it changes in the tests and their settings:\n{diff}"


def for_commit(findings: Findings) -> str:
    """Return the paragraph of a commit's message that names the tests which it changes."""
    if not (findings.changed_tests and findings.permission):
        return ""
    name = one_line(findings.permission.by, 80)
    return f"Changes existing tests, as allowed by {name}:\n{_list(findings.changed_tests)}"
