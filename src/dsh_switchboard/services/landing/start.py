"""Running the checks on the commit from which the work begins, before anything is spent."""

import re
from collections.abc import Sequence
from dataclasses import replace

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import evidence, hooks
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.findings import Start
from dsh_switchboard.services.landing.guard import comparing
from dsh_switchboard.services.landing.guard.branch_results import BranchResults
from dsh_switchboard.services.landing.guard.clean_runs import CleanRuns
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.guard.comparing import Run
from dsh_switchboard.services.landing.guard.holdout import Holdout

_RUNS_TESTS = re.compile(r"\b(?:pytest|unittest|jest|vitest|test)\b")
_ONLY_PREPARES = re.compile(r"^\W*(?:cd|test|export|mkdir|rm)\s|\sinstall\s")


async def check(checker: Checker, git: BranchGit, checks: Sequence[Check]) -> Start:
    head, _use = await git.current_head()
    # Nothing has been handed in, so no agent's code has run where the trusted cache will be filled.
    is_untouched = head == git.branch.base and not await git.refs.names(f"{git.branch.own_refs}/t*")
    git = replace(git, is_before_any_work=is_untouched)
    clean = CleanRuns(checker, Commits(git), git, head, checks)
    baseline = BranchResults(clean, head)
    try:
        runs = await baseline.remembered(checks)
        # What failed the last time may have lacked a tool or a service that is there by now.
        if runs is None or not all(run.result.verified for run in runs):
            runs = await baseline.measure(checks)
        failed = [run for run in runs if not run.result.verified]
        guard = git.branch.guard
        if guard.allow_failing:
            _require_all_tests_run(failed)
        held_back = []
        if guard.holdout and (guard.allow_failing or not failed):
            held_back = await _held_back_runs(baseline, guard.holdout, runs)
        await hooks.require_runnable(checker, git, head)
        git.clean_copy(1).cache.note_filled()  # With no setup, the checks have filled it.
    except Refusal as refusal:
        if refusal.reason != "check-failed":
            raise
        return Start(obstacle=refusal.message)

    return Start(
        failure=next(
            (evidence.check_failed(it.result, git.branch, it.failed_tests) for it in failed), None
        ),
        passed=comparing.count_passed(runs),
        failing=len({test.name for run in failed for test in run.failed_tests}),
        must_be_mended=[run.label for run in failed if run.label in comparing.failures(run)],
        flaky=sorted(baseline.memory.flaky_on_branch),
        held_back_failing=sorted(
            {it.name for run in held_back for it in run.failed_tests if it.outcome == "failed"}
        ),
    )


def _require_all_tests_run(failed: list[Run]) -> None:
    if run := next((each for each in failed if each.has_stopped_early), None):
        raise Refusal(
            "check-failed",
            f"{run.label} stops at its first failure, so with --allow-failing the other tests "
            "would never run. Take out an option such as -x, or give Cargo --no-fail-fast",
        )
    for run in failed:
        if run.failed_tests and _has_more_after_tests(run.check.target):
            raise Refusal(
                "check-failed",
                f"{run.label} ends where its tests fail, so with --allow-failing the rest would "
                "never run. Give each of its commands a --check of its own",
            )


def _has_more_after_tests(command: str) -> bool:
    """Return whether a command seems to run tests, and to go on only if they pass."""
    earlier = command.split("&&")[:-1]
    return any(_RUNS_TESTS.search(each) and not _ONLY_PREPARES.search(each) for each in earlier)


async def _held_back_runs(baseline: BranchResults, directory: str, runs: list[Run]) -> list[Run]:
    """Run the held-back tests. Refuse if the checks are seen to run none, which guards nothing."""
    holdout = await to_thread.run_sync(Holdout.read, directory)
    held_back = await baseline.held_back_runs(holdout, runs)
    if any(run.tests for run in held_back) or not any(run.tests for run in runs):
        return held_back
    # A file that replaces one of the repository's may give its tests the same names.
    if set(holdout.files).isdisjoint(await baseline.commits.paths(baseline.commit)):
        raise Refusal(
            "check-failed",
            f"the holdout {directory} has no test that the checks run. Give each file the path "
            "that it would have in the repository, such as tests/test_more.py",
        )
    return held_back
