"""The trial of a candidate: its checks in a clean copy, and then each step of the guard."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import digest
from dsh_switchboard.services.checks.definitions import Check, CheckResult, first_failure
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import evidence
from dsh_switchboard.services.landing.branch import BranchGit
from dsh_switchboard.services.landing.changes import Change, Submission
from dsh_switchboard.services.landing.findings import THE_PLAN, Findings
from dsh_switchboard.services.landing.guard import counting, flakes, held_back, judging_side, words
from dsh_switchboard.services.landing.guard.baseline import Baseline
from dsh_switchboard.services.landing.guard.clean_copy import SetupFailed
from dsh_switchboard.services.landing.guard.counting import Run, of_check
from dsh_switchboard.services.landing.guard.flakes import Attempt
from dsh_switchboard.services.landing.guard.held_back import Holdout
from dsh_switchboard.services.landing.guard.old_tests import OldTests, Outcome
from dsh_switchboard.services.landing.guard.trees import Version
from dsh_switchboard.services.workspaces.git import readable_name


@dataclass(frozen=True)
class Tried:
    results: list[CheckResult]
    """The results of the checks on the candidate."""
    findings: Findings | None = None
    objection: str | None = None
    """Why the change goes back to its author, if it does."""


class _Objection(Exception):
    """The change goes back. The exception's text is the evidence for its author."""


class Trial:
    """One candidate on one head. The caller must hold `git.scratch_lock`."""

    def __init__(
        self, checker: Checker, git: BranchGit, change: Change, head: str, candidate: str
    ) -> None:
        self._checker, self._branch, self._change = checker, git.branch, change
        self._head, self._candidate = head, candidate
        self._baseline = Baseline(checker, git, head)
        self._trees, self._memory = self._baseline.trees, self._baseline.memory
        self._scratch = self._baseline.scratch
        self._commands = change.commands
        self._before: list[Run] = []
        """The runs of the branch's own checks on the head."""
        self._results: list[CheckResult] = []

    async def run(self, submission: Submission) -> Tried:
        """Try the candidate, at which the scratch copy must be unless the change is empty."""
        directory = self._branch.guard.holdout
        holdout = await to_thread.run_sync(Holdout.read, directory) if directory else None
        judged = digest(
            [await self._trees.id_of(each) for each in (self._head, self._candidate)],
            [each.arguments() for each in self._change.checks],
            [self._branch.setup, self._branch.guard.model_dump()],
            holdout and [holdout.digest, self._change.is_last],
        )
        findings = submission.findings
        if findings and findings.judged == judged:  # Only a verdict has come since.
            self._results = [each for each in submission.results if each.merged]
        else:
            try:
                found = await self._judge(submission, holdout)
            except _Objection as objection:
                return Tried(self._results, objection=str(objection))
            permission = findings.permission if findings else None
            findings = found.model_copy(update={"judged": judged, "permission": permission})
        is_allowed_ahead = self._change.tests_may_change and not findings.has_lost_all_tests
        if findings.needs_verdict and is_allowed_ahead:
            findings = findings.allowed_by(THE_PLAN)
        return Tried(self._results, findings)

    async def _judge(self, submission: Submission, holdout: Holdout | None) -> Findings:
        common = self._change.branch_commands
        known = await self._baseline.remembered(common) if common else []
        self._before = known if known is not None else await self._baseline.runs(common)
        is_there = known is not None and self._candidate != self._head
        runs, flaky = await self._passing_runs(submission, is_there=is_there)
        test_files = {test.file for run in self._before for test in run.tests.values() if test.file}
        side = await judging_side.find(
            self._trees,
            self._head,
            self._candidate,
            self._commands,
            self._branch.repository.subfolder,
            test_files,
        )
        allow_failing = self._branch.guard.allow_failing
        old = await OldTests(self._baseline, side, self._before, runs, allow_failing).judge()
        if old.silent and not side.parts:
            raise _Objection(words.no_test_ran(old.silent[0]))
        passed, waiting = await self._held_back(holdout, runs, old) if holdout else (None, 0)
        failing_without, passing_without = await self._try_added_tests(side, runs, old.added)
        of_branch = [run for run in runs if of_check(self._before, run.check)]
        await self._baseline.remember(self._candidate, of_branch)
        return Findings(
            tests_before=counting.count_passed(self._before or old.of_own_checks),
            tests_after=counting.count_passed(of_branch or runs),
            still_failing=len({test.name for run in runs for test in run.failed_tests}),
            uncounted=[run.label for run in runs if not run.tests],
            added=old.added,
            added_that_fail_without=failing_without,
            added_that_pass_without=passing_without,
            judging_files=[readable_name(each) for each in side.files],
            ran_old_tests=old.has_run,
            changed_tests=old.changed,
            has_lost_all_tests=bool(old.silent),
            case=await words.case(self._trees, side, old) if old.changed else "",
            held_back=passed,
            held_back_waiting=waiting,
            flaky=sorted(flaky),
        )

    # The checks on the candidate itself.

    def _failures(self, run: Run) -> set[str]:
        before = of_check(self._before, run.check)
        return counting.failures(run, before, allow_failing=self._branch.guard.allow_failing)

    async def _run_once(self, *, is_there: bool = False) -> Attempt:
        """Run the checks on the candidate, up to the first that fails."""
        branch = self._branch
        try:
            await self._scratch.make_ready(Version(self._candidate), is_there=is_there)
        except SetupFailed as error:
            # If the setup also fails without the change, as it does when a registry is down, the
            # author is not to blame, and the caller tries again later.
            if self._candidate == self._head or await self._setup_fails_on_branch():
                raise Refusal("check-failed", evidence.setup_failed(error.failure)) from error
            raise _Objection(evidence.setup_broken_by_change(error.failure)) from error
        # Checks about commits are about the author's own history, which the candidate squashes.
        claims = [it for it in self._change.checks if not (it.is_command or it.is_about_commits)]
        verified = await self._checker.run(claims, self._scratch.copy, self._change.asked_at)
        self._results = [each.model_copy(update={"merged": True}) for each in verified]
        if failure := first_failure(self._results):
            raise _Objection(
                words.fails_once_merged(evidence.check_failed(failure, branch), branch)
            )
        runs = []
        for check in self._commands:
            runs.append(run := await self._scratch.run_one(check))
            self._results.append(run.result)
            if failures := self._failures(run):
                return Attempt(runs, failures)
        return Attempt(runs, set())

    async def _setup_fails_on_branch(self) -> bool:
        try:
            await self._scratch.make_ready(Version(self._head))
        except SetupFailed:
            return True
        return False

    async def _passing_runs(
        self, submission: Submission, *, is_there: bool
    ) -> tuple[list[Run], set[str]]:
        """Return runs in which the candidate has passed, and the tests that are flaky."""
        memory, commands = self._memory, self._commands
        first = await self._run_once(is_there=is_there)
        last, failed = await flakes.rerun(first, self._run_once, memory.flaky_on_branch)
        tree = await self._trees.id_of(self._candidate)
        memory.note_failed(tree, commands, failed)
        if last.failures:
            raise _Objection(words.tests_fail(last.runs[-1], last.failures, self._branch))
        authors_tree = await self._trees.id_of(submission.commit or submission.base or self._head)
        ever_failed = memory.failed_on(tree, commands) | memory.failed_on(authors_tree, commands)
        flaky, results = ever_failed & _all_that_passed(last.runs), self._results
        if brought := await self._brought_by_change(flaky - memory.flaky_on_branch, last.runs):
            raise _Objection(words.flaky(brought))
        self._results = results
        return last.runs, flaky

    async def _brought_by_change(self, flaky: set[str], runs: list[Run]) -> set[str]:
        """Return the flaky tests for which the change is to blame.

        That is a test which did not pass on the branch, and one which fails again with the change
        and never without it. A single failure of an old test is nobody's fault.
        """
        on_branch = _all_that_passed(self._before)
        own = [run.check for run in runs if of_check(self._before, run.check) is None]
        for _ in range(flakes.RUNS_WITH_CHANGE):
            if own and flaky - on_branch:
                on_branch |= _all_that_passed((await self._baseline.run_once(own)).runs)
        if new := flaky - on_branch - {run.label for run in runs}:
            return new
        again = await flakes.failing_in_any(flaky, self._run_once, flakes.RUNS_WITH_CHANGE)
        shared, without = again & on_branch, partial(self._baseline.run_once, self._commands)
        branchs_own = await flakes.failing_in_any(shared, without, flakes.RUNS_WITHOUT_CHANGE)
        self._memory.note_flaky_on_branch(branchs_own)
        return again - branchs_own

    # The further runs.

    async def _held_back(self, holdout: Holdout, runs: list[Run], old: Outcome) -> tuple[int, int]:
        """Run the held-back tests. Return how many pass, and how many are left to a later task."""
        baseline, rules = self._baseline, self._branch.guard
        before = await baseline.held_back_runs(holdout, self._before)
        # Where the old judging side serves as well, it is used, so that the change has no say in
        # how the held-back tests are run.
        version, plain = old.passing or (Version(self._candidate), runs)
        found = await holdout.run(baseline.held_back_copy, version, plain)
        failed, waiting = set[str](), set[str]()
        for visible in held_back.able_to_run_tests(plain):
            run = of_check(found, visible.check)
            assert run
            against, left = held_back.sort_failures(
                run,
                visible,
                of_check(before, run.check),
                may_wait=not self._change.is_last,
                allow_failing=rules.allow_failing,
            )
            failed, waiting = failed | against, waiting | left
        if failed := failed - (self._memory.flaky_on_branch - {run.label for run in runs}):
            raise _Objection(words.held_back_tests_fail(failed))
        of_branch = [run for run in found if of_check(self._before, run.check)]
        await baseline.remember(self._candidate, of_branch, holdout.digest)
        return counting.count_passed(found) or 0, len(waiting)

    async def _try_added_tests(
        self, side: judging_side.JudgingSide, runs: Sequence[Run], added: list[str]
    ) -> tuple[int, list[str]]:
        """Run the added tests without the change. Return how many fail, and those that pass."""
        version = side.with_old_code()
        if not (added and side.parts):
            return 0, []
        if version == Version(self._candidate):  # The change is nothing but tests.
            return 0, added
        without: list[Run] = []
        with suppress(SetupFailed):
            without = await self._scratch.run(version, _up_to_last_with(added, runs))
        tests = {name: test for run in runs for name, test in run.tests.items()}
        tests_without = {name: test for run in without for name, test in run.tests.items()}
        passing = {name for run in without for name in run.passed_tests}
        failing = sum(counting.had_failed(tests[name], tests_without) for name in added)
        return failing, [name for name in added if name in passing]


def _all_that_passed(runs: Sequence[Run]) -> set[str]:
    labels = {run.label for run in runs if run.result.verified}
    return labels.union(*(run.passed_tests for run in runs))


def _up_to_last_with(names: list[str], runs: Sequence[Run]) -> list[Check]:
    """Return the checks that run these tests, with those before them, which may build something."""
    last = max(index for index, run in enumerate(runs) if not run.tests.keys().isdisjoint(names))
    return [run.check for run in runs[: last + 1]]
