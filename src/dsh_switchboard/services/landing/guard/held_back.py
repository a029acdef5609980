"""Having the held-back tests judge a change."""

from collections.abc import Sequence
from dataclasses import dataclass

from dsh_switchboard.services.landing.changes import Unfit
from dsh_switchboard.services.landing.guard import comparing, words
from dsh_switchboard.services.landing.guard.branch_results import BranchResults
from dsh_switchboard.services.landing.guard.clean_runs import Request
from dsh_switchboard.services.landing.guard.commits import Version
from dsh_switchboard.services.landing.guard.comparing import Run, of_check
from dsh_switchboard.services.landing.guard.holdout import Holdout


@dataclass(frozen=True)
class Score:
    passed: int
    waiting: int
    """The number of tests or files that are left to a later task."""
    flaky: set[str]


@dataclass(frozen=True)
class HeldBackTests:
    baseline: BranchResults
    holdout: Holdout
    before: list[Run]
    """The runs of the branch's own checks on the head, without the held-back files."""
    may_wait: bool
    """Whether other tasks are still to come."""
    allow_failing: bool

    async def judge(self, candidate: str, version: Version, plain: list[Run]) -> Score:
        """Run the held-back tests, and raise `Unfit` if any counts against the candidate.

        `version` has the candidate's code, and `plain` are its runs without the held-back files.
        """
        baseline = self.baseline
        on_branch = await baseline.held_back_runs(self.holdout, self.before)
        request = Request(version, [each.check for each in plain], self.holdout)
        found = self.holdout.own_part(await baseline.clean.first_runs(request), plain)
        failed, waiting = self._sorted(found, plain, on_branch)
        # A visible test that fails only here is flaky, or else is swayed by the held-back ones.
        visible = {name for run in plain for name in run.passed_tests}
        files = {test.file for run in found for test in run.failed_tests}
        flaky = set[str]()
        if failed and failed <= visible and files.isdisjoint(self.holdout.files):
            found = self.holdout.own_part(await baseline.clean.run(request), plain)
            flaky, (failed, waiting) = failed, self._sorted(found, plain, on_branch)
        if failed:
            tests = (test for run in on_branch for test in run.failed_tests)
            never_loaded = {test.name for test in tests if test.outcome == "unloadable"}
            raise Unfit(words.held_back_tests_fail(failed, failed & never_loaded))
        of_branch = [run for run in found if of_check(self.before, run.check)]
        await baseline.remember(candidate, of_branch, self.holdout.digest)
        return Score(comparing.count_passed(found) or 0, len(waiting), flaky)

    def _sorted(
        self, found: Sequence[Run], plain: Sequence[Run], on_branch: Sequence[Run]
    ) -> tuple[set[str], set[str]]:
        """Return the tests that count against the change, and those left to a later one."""
        failed, waiting = set[str](), set[str]()
        # A linter's run is left out where that can be told. No author could mend what it finds.
        for visible in [run for run in plain if run.tests] or plain:
            run, before = of_check(found, visible.check), of_check(on_branch, visible.check)
            assert run
            against = comparing.failures(run)
            if before:  # Nothing waits in a task's own check.
                against.update(comparing.compare(before.tests, visible.tests | run.tests).lost)
                left = self._left_to_later(run, before)
                against, waiting = against - left, waiting | left
            failed |= against
        known_flaky = self.baseline.memory.flaky_on_branch - {run.label for run in plain}
        return failed - known_flaky, waiting

    def _left_to_later(self, run: Run, before: Run) -> set[str]:
        """Return the failures that may last. A file that has never loaded tests what is to come."""
        return {
            test.name
            for test in run.failed_tests
            if self.may_wait
            and comparing.had_failed(test, before.tests)
            and (self.allow_failing or test.outcome == "unloadable")
        }
