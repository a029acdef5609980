"""Running the checks on a candidate itself, as often as it takes to tell a failure from a flake."""

from collections.abc import Sequence
from functools import partial

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.checks.definitions import CheckResult, first_failure
from dsh_switchboard.services.landing import evidence
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.changes import Change, Submission, Unfit
from dsh_switchboard.services.landing.guard import comparing, flakes, words
from dsh_switchboard.services.landing.guard.branch_results import BranchResults
from dsh_switchboard.services.landing.guard.clean_copy import SetupFailed
from dsh_switchboard.services.landing.guard.clean_runs import Request
from dsh_switchboard.services.landing.guard.commits import Version
from dsh_switchboard.services.landing.guard.comparing import Run, of_check
from dsh_switchboard.services.landing.guard.flakes import CheckRuns


class Candidate:
    def __init__(
        self, branch: Branch, baseline: BranchResults, change: Change, commit: str
    ) -> None:
        self._branch, self._baseline, self._commands = branch, baseline, change.commands
        self._head, self._commit = baseline.commit, commit
        self._commits, self._memory, self._clean = baseline.commits, baseline.memory, baseline.clean
        # Checks about commits are about the author's own history, which the candidate squashes.
        claims = [it for it in change.checks if not (it.is_command or it.is_about_commits)]
        checks = [*claims, *change.commands]
        self._request = Request(Version(commit), checks, stops_at=self._failures, tries_setup=True)
        self._failed_alone: set[str] = set()
        self.before: list[Run] = []
        """The runs of the branch's own checks on the head, which the caller must set."""
        self.results: list[CheckResult] = []
        """The results of the last run, to be stored with the submission."""
        self.is_behind = True
        """Whether the head has work that the author's copy lacks, which the caller must set."""
        self.repeat_seconds: float | None = None
        """The time that a run with more changes on top took, if it has failed in the same way."""

    def _failures(self, run: Run) -> set[str]:
        before = of_check(self.before, run.check)
        return comparing.failures(run, before, allow_failing=self._branch.guard.allow_failing)

    async def run_ahead(self, further: Sequence[Request]) -> set[str]:
        """Run the checks for `passing_runs` to find, beside further runs. Return what fails."""
        try:
            runs = await self._clean.run_ahead(self._request, further)
        except SetupFailed:
            return {"the setup"}
        return self._failures(runs[-1]) if runs else set()

    async def _run_once(self, *, may_be_known: bool = False) -> CheckRuns:
        """Run the checks on the candidate, up to the first that fails."""
        branch, clean = self._branch, self._clean
        try:
            runs = await (clean.first_runs if may_be_known else clean.run)(self._request)
        except SetupFailed as error:
            # If the setup also fails without the change, as it does when a registry is down, the
            # author is not to blame, and the caller tries again later.
            if self._commit == self._head or await self._setup_fails_on_branch():
                raise Refusal("check-failed", evidence.setup_failed(error.failure)) from error
            raise Unfit(evidence.setup_broken_by_change(error.failure)) from error

        self.results = [run.result for run in runs]
        if failure := first_failure([run.result for run in runs if not run.check.is_command]):
            raise self._unfit(evidence.check_failed(failure, branch))
        runs = [run for run in runs if run.check.is_command]
        failures = self._failures(runs[-1]) if runs else set()
        if failures and not runs[-1].was_crowded:
            self._failed_alone |= failures
        return CheckRuns(runs, failures)

    def _unfit(self, said: str) -> Unfit:
        return Unfit(words.fails_in_clean_copy(said, self._branch, is_behind=self.is_behind))

    async def _setup_fails_on_branch(self) -> bool:
        try:
            await self._clean.run(Request(Version(self._head), [], tries_setup=True))
        except SetupFailed:
            return True
        return False

    async def passing_runs(self, submission: Submission) -> tuple[list[Run], set[str]]:
        """Return runs in which the candidate has passed, and the tests that are flaky."""
        memory, commands = self._memory, self._commands
        first = await self._run_once(may_be_known=True)
        # Runs that clash with each other would also fail in the same way.
        repeat_seconds = self.repeat_seconds if self._clean.window.runs_side_by_side else None
        last, failed = await flakes.rerun(
            first, self._run_once, memory.flaky_on_branch, repeat_seconds
        )
        # The same work may be handed in again on another head, so its own tree gets the record too.
        authors = submission.commit or submission.base or self._head
        trees = {await self._commits.id_of(each) for each in (self._commit, authors)}
        failed |= self._clean.flaky
        # A failure beside other runs may be their doing, so it does not show a test to flip.
        crowded = failed - self._failed_alone
        for tree in trees:
            memory.note_failed(tree, commands, failed, last.failures | crowded)
        if last.failures:
            raise self._unfit(words.tests_fail(last.runs[-1], last.failures, self._branch))

        records = [memory.failed_on(tree, commands) for tree in trees]
        flaky = {name for record in records for name in record} & _all_that_passed(last.runs)
        flipped = {name for name in flaky if any(record.get(name) for record in records)}
        # What this submission was cleared of on an earlier head is not looked into again.
        cleared = submission.findings.flaky if submission.findings else []
        results, unexplained = self.results, flaky.difference(memory.flaky_on_branch, cleared)
        if brought := await self._brought_by_change(unexplained, flipped, last.runs):
            raise Unfit(words.flaky(brought))
        self.results = results
        return last.runs, flaky

    async def _brought_by_change(
        self, flaky: set[str], flipped: set[str], runs: list[Run]
    ) -> set[str]:
        """Return the flaky tests for which the change is to blame.

        That is a new test which has `flipped` from one run to the next, and any which fails again
        with the change and never without it. A failure that has lasted until a later hand-in may
        have come from a stale file or a service, and a single one of an old test is nobody's fault.
        """
        on_branch = _all_that_passed(self.before)
        own = [run.check for run in runs if of_check(self.before, run.check) is None]
        for _ in range(flakes.RUNS_WITH_CHANGE):
            if own and flaky - on_branch:
                on_branch |= _all_that_passed((await self._baseline.run_once(own)).runs)
        if new := (flaky & flipped) - on_branch - {run.label for run in runs}:
            return new
        again = await flakes.failing_in_any(flaky, self._run_once, flakes.RUNS_WITH_CHANGE)
        shared, without = again & on_branch, partial(self._baseline.run_once, self._commands)
        branchs_own = await flakes.failing_in_any(shared, without, flakes.RUNS_WITHOUT_CHANGE)
        self._memory.note_flaky_on_branch(branchs_own)
        return again - branchs_own


def _all_that_passed(runs: Sequence[Run]) -> set[str]:
    labels = {run.label for run in runs if run.result.verified}
    return labels.union(*(run.passed_tests for run in runs))
