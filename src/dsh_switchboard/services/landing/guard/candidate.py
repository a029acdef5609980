"""Running the checks on a candidate itself, as often as it takes to tell a failure from a flake."""

from collections.abc import Sequence
from functools import partial

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.checks.definitions import CheckResult, first_failure
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import evidence
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.changes import Change, Submission, Unfit
from dsh_switchboard.services.landing.guard import comparing, flakes, words
from dsh_switchboard.services.landing.guard.branch_results import BranchResults
from dsh_switchboard.services.landing.guard.clean_copy import SetupFailed
from dsh_switchboard.services.landing.guard.commits import Version
from dsh_switchboard.services.landing.guard.comparing import Run, of_check
from dsh_switchboard.services.landing.guard.flakes import CheckRuns


class Candidate:
    def __init__(
        self, checker: Checker, branch: Branch, baseline: BranchResults, change: Change, commit: str
    ) -> None:
        self._checker, self._branch, self._baseline = checker, branch, baseline
        self._change, self._commands = change, change.commands
        self._head, self._commit = baseline.commit, commit
        self._commits, self._memory = baseline.commits, baseline.memory
        self._scratch = baseline.scratch
        self.before: list[Run] = []
        """The runs of the branch's own checks on the head, which the caller must set."""
        self.results: list[CheckResult] = []
        """The results of the last run, to be stored with the submission."""

    def _failures(self, run: Run) -> set[str]:
        before = of_check(self.before, run.check)
        return comparing.failures(run, before, allow_failing=self._branch.guard.allow_failing)

    async def _run_once(self, *, is_there: bool = False) -> CheckRuns:
        """Run the checks on the candidate, up to the first that fails."""
        branch = self._branch
        try:
            await self._scratch.make_ready(Version(self._commit), is_there=is_there)
        except SetupFailed as error:
            # If the setup also fails without the change, as it does when a registry is down, the
            # author is not to blame, and the caller tries again later.
            if self._commit == self._head or await self._setup_fails_on_branch():
                raise Refusal("check-failed", evidence.setup_failed(error.failure)) from error
            raise Unfit(evidence.setup_broken_by_change(error.failure)) from error
        # Checks about commits are about the author's own history, which the candidate squashes.
        claims = [it for it in self._change.checks if not (it.is_command or it.is_about_commits)]
        verified = await self._checker.run(claims, self._scratch.copy, self._change.asked_at)
        self.results = [each.model_copy(update={"merged": True}) for each in verified]
        if failure := first_failure(self.results):
            raise Unfit(words.fails_once_merged(evidence.check_failed(failure, branch), branch))
        runs = []
        for check in self._commands:
            runs.append(run := await self._scratch.run_one(check))
            self.results.append(run.result)
            if failures := self._failures(run):
                return CheckRuns(runs, failures)
        return CheckRuns(runs, set())

    async def _setup_fails_on_branch(self) -> bool:
        try:
            await self._scratch.make_ready(Version(self._head))
        except SetupFailed:
            return True
        return False

    async def passing_runs(
        self, submission: Submission, *, is_there: bool
    ) -> tuple[list[Run], set[str]]:
        """Return runs in which the candidate has passed, and the tests that are flaky."""
        memory, commands = self._memory, self._commands
        first = await self._run_once(is_there=is_there)
        last, failed = await flakes.rerun(first, self._run_once, memory.flaky_on_branch)
        tree = await self._commits.id_of(self._commit)
        memory.note_failed(tree, commands, failed, last.failures)
        if last.failures:
            raise Unfit(words.tests_fail(last.runs[-1], last.failures, self._branch))
        authors_tree = await self._commits.id_of(submission.commit or submission.base or self._head)
        records = [memory.failed_on(each, commands) for each in (tree, authors_tree)]
        flaky = {name for record in records for name in record} & _all_that_passed(last.runs)
        flipped = {name for name in flaky if any(record.get(name) for record in records)}
        results, unexplained = self.results, flaky - memory.flaky_on_branch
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
