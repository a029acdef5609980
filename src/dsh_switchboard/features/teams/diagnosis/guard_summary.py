"""What the guard has found, in words and as JSON, for reports and for a task's details."""

from collections.abc import Collection
from typing import Any

from dsh_switchboard.core.language import _
from dsh_switchboard.services.landing.findings import (
    THE_PERSON,
    THE_PLAN,
    Findings,
    Start,
    is_unnamed,
    some_tests,
)
from dsh_switchboard.services.landing.guard import judging_paths
from dsh_switchboard.services.landing.guard_rules import GuardRules

_NAMES_SHOWN = 5


def names(tests: Collection[str], most: int = _NAMES_SHOWN) -> str:
    return some_tests(tests, most)


def names_of_changed(tests: Collection[str]) -> str:
    """Name changed tests. A runner that names only those which fail has numbers for the others."""
    named = [each for each in tests if not is_unnamed(each)]
    # A test that fails now is in the list twice: under its name, and as a number that passed.
    unnamed = len(tests) - 2 * len(named)
    rest = _("tests that the runner does not name: {count}", count=unnamed) if unnamed > 0 else ""
    return ", ".join(filter(None, (names(named), rest)))


def tests_to_look_at(findings: Findings | None) -> list[str]:
    """Return the old tests that a task has broken or dropped.

    Where tests are not counted, one can be dropped unseen, so each edited file of tests is named.
    """
    if findings is None:
        return []
    if findings.changed_tests or findings.tests_after is not None:
        return findings.changed_tests
    return [each for each in findings.judging_files if judging_paths.is_test(each)]


def changed_tests(findings: Findings) -> str | None:
    """Name the old tests that a task has changed, and who has allowed that."""
    found = tests_to_look_at(findings)
    if not found:
        return None
    tests = names_of_changed(found)
    if not findings.changed_tests:
        return _("{tests}, whose tests were not counted.", tests=tests)
    if findings.permission is None or findings.needs_verdict:
        return _("{tests}, which nobody has allowed.", tests=tests)
    by = findings.permission.by
    who = {THE_PLAN: _("the plan"), THE_PERSON: _("you")}.get(by, by)
    return _("{tests}, allowed by {who}.", tests=tests, who=who)


def evidence(findings: Findings) -> str:
    """Say how many tests passed before and after a task, and what is known of its new ones."""
    before, after, added = findings.tests_before, findings.tests_after, findings.added
    if after is None:
        said = [_("Tests were not counted.")]
    elif before is None:
        said = [_("Tests passing: {after}.", after=after)]
    else:
        said = [_("Tests passing: {before} before, {after} after.", before=before, after=after)]
    if added:
        about = {"count": len(added), "tests": names(added, 3)}
        said.append(_("Added: {count} ({tests}).", **about))
        failing, passing = findings.added_that_fail_without, len(findings.added_that_pass_without)
        if failing or passing:
            about = {"failing": failing, "passing": passing}
            said.append(_("Without the change: {failing} failing, {passing} passing.", **about))
        else:
            said.append(_("Without the change, the checks do not reach them."))
    elif after is not None:
        said.append(_("None added."))
    if findings.renamed:
        said.append(_("Renamed: {tests}.", tests=names(findings.renamed, 3)))
    if findings.still_failing:
        said.append(_("Still failing, as before: {count}.", count=findings.still_failing))
    if findings.judging_files and not findings.changed_tests:
        files = names(findings.judging_files)
        if after is None:
            said.append(_("It changes {files}.", files=files))
        else:
            said.append(_("It changes {files}, which breaks no old test.", files=files))
    if findings.held_back_waiting:
        count = findings.held_back_waiting
        said.append(_("Held-back tests that are left to a later task: {count}.", count=count))
    if findings.flaky:
        said.append(_("Flaky: {tests}.", tests=names(findings.flaky)))
    return " ".join(said)


def flaky_tests(start: Start | None, found: Collection[Findings]) -> set[str]:
    return {*(start.flaky if start else ()), *(name for each in found for name in each.flaky)}


def guards(rules: GuardRules, start: Start | None, found: Collection[Findings]) -> list[str]:
    """Return a sentence for each guard, which says whether it has applied to these tasks."""
    said = [_start(rules, start)]
    counted = sum(each.tests_after is not None for each in found)
    if counted:
        said.append(
            _("Tests were counted for {count} of {all} tasks.", count=counted, all=len(found))
        )
    if uncounted := {command for each in found for command in each.uncounted}:
        said.append(_("Tests were not counted in {commands}.", commands=names(uncounted)))
    if not found:
        said.append(_("No task was checked."))
    else:
        about = {"count": sum(each.ran_old_tests for each in found), "all": len(found)}
        said.append(
            _(
                "The old tests and settings also judged {count} of {all} tasks.",
                **about,
            )
        )
    protected = names(rules.all_protected, most=20)
    said.append(_("Protected: {paths}.", paths=protected))
    said.append(_("Every change was searched for secrets and junk."))
    held_back = [each.held_back for each in found if each.held_back is not None]
    if not held_back:
        said.append(_("No held-back tests were run."))
    elif max(held_back):
        said.append(_("Held-back tests passing: {count}.", count=max(held_back)))
    else:
        said.append(
            _("The checks also ran with the held-back files, in which no test was counted.")
        )
    left = (each.held_back_waiting for each in found if each.held_back is not None)
    if waiting := min(left, default=0):
        said.append(_("Held-back tests that are left to a later task: {count}.", count=waiting))
    if any(each.has_clashed for each in found):
        said.append(
            _(
                "Runs of the checks got in each other's way, and then went one at a time. "
                "Put `window = 1` in switchboard.toml, or have the tests listen on $PORT."
            )
        )
    return said


def _start(rules: GuardRules, start: Start | None) -> str:
    if start is None or start.obstacle:
        return _("The starting commit was not checked.")
    if start.failure is None:
        return _("The checks passed on the starting commit.")
    if rules.allow_failing and start.failing:
        return _(
            "Tests that failed at the start, and were allowed to: {count}.", count=start.failing
        )
    return _("The checks failed on the starting commit.")


def as_object(findings: Findings | None) -> dict[str, Any] | None:
    if findings is None:
        return None
    is_allowed = findings.changed_tests and not findings.needs_verdict
    return {
        "before": findings.tests_before,
        "after": findings.tests_after,
        "added": findings.added,
        "addedThatFailWithout": findings.added_that_fail_without,
        "changed": findings.changed_tests,
        "allowedBy": findings.permission.by if is_allowed and findings.permission else None,
        "flaky": findings.flaky,
        "heldBack": findings.held_back,
    }
