"""Having the old tests judge a change: each must still run, and must pass as it was written."""

import re
from dataclasses import dataclass, field
from functools import partial

from dsh_switchboard.services.landing.guard import counting, flakes, judging_paths
from dsh_switchboard.services.landing.guard.baseline import Baseline
from dsh_switchboard.services.landing.guard.clean_copy import SetupFailed
from dsh_switchboard.services.landing.guard.counting import Run, of_check
from dsh_switchboard.services.landing.guard.flakes import Attempt
from dsh_switchboard.services.landing.guard.judging_side import JudgingSide
from dsh_switchboard.services.landing.guard.trees import Version
from dsh_switchboard.services.workspaces.git import readable_name

_TOO_LITTLE_COVERAGE = re.compile(
    r"Required test coverage of \S+ not reached|Coverage failure: total|coverage threshold for"
    r"|does not meet \S+ threshold"
)
# With these, pytest says that a test which it was asked for does not exist, or that none does.
_NO_SUCH_TEST = (4, 5)


@dataclass
class Outcome:
    has_run: bool = False
    """Whether the checks have run with the old judging side."""
    broken: set[str] = field(default_factory=set)
    """The old tests that fail on the new code. Where tests have no names, the changed files."""
    outputs: list[str] = field(default_factory=list)
    """How the checks have failed with the old judging side."""
    lost: set[str] = field(default_factory=set)
    """The old tests that are skipped or gone, and have not just moved."""
    silent: list[Run] = field(default_factory=list)
    """The runs on the change that have no test at all, where the branch has some."""
    added: list[str] = field(default_factory=list)
    of_own_checks: list[Run] = field(default_factory=list)
    """What a task's own checks were compared with."""
    passing: tuple[Version, list[Run]] | None = None
    """The tree with the old judging side and its runs, if nothing has failed there."""

    @property
    def changed(self) -> list[str]:
        """All that needs a verdict."""
        return sorted(self.broken | self.lost)


@dataclass(frozen=True)
class OldTests:
    baseline: Baseline
    side: JudgingSide
    before: list[Run]
    """The runs of the branch's own checks on the head."""
    after: list[Run]
    """The runs of all checks on the candidate."""
    allow_failing: bool

    async def judge(self) -> Outcome:
        outcome = Outcome()
        old_runs: list[Run] = []
        for version in self.side.with_old_tests():
            old_runs = await self._judge_with(version, outcome)
        outcome.of_own_checks = await self._own_checks_before(old_runs)
        added = set()
        for run in self.after:
            before = of_check([*self.before, *outcome.of_own_checks], run.check)
            if before is None:
                continue
            renamable = self._renamable(of_check(old_runs, run.check))
            comparison = counting.compare(before.tests, run.tests, renamable)
            outcome.lost.update(comparison.lost)
            added.update(comparison.added)
            if comparison.lost and not run.tests:
                outcome.silent.append(run)
        outcome.added = sorted(added - {name for run in self.before for name in run.tests})
        return outcome

    async def _judge_with(self, version: Version, outcome: Outcome) -> list[Run]:
        """Run the checks on a tree with the old judging side, and note what fails there."""
        outcome.has_run = True
        files = {readable_name(each) for each in self.side.files or self.side.added_tests}
        try:
            runs = await self._steady_runs(version)
        except SetupFailed as error:
            outcome.broken |= files
            outcome.outputs.append(f"The setup {error.failure.summary}.\n{error.failure.output}")
            return []
        for old, new in zip(runs, self.after, strict=True):
            broken = self._failed_tests(old)
            if not broken and await self._fails_as_a_whole(old, new):
                broken = files
            if broken:
                outcome.broken |= broken
                outcome.outputs.append(f"{old.result.evidence}.\n{old.result.output}")
        is_sound = not outcome.broken and not any(map(self._failures, runs))
        outcome.passing = (version, runs) if is_sound else None
        return runs

    async def _steady_runs(self, version: Version) -> list[Run]:
        """Run the checks, and again for as long as only the branch's flaky tests fail."""
        if version == Version(self.baseline.commit) and len(self.before) == len(self.after):
            return self.before
        run_once = partial(self._run_once, version)
        attempt, known = await run_once(), self.baseline.memory.flaky_on_branch
        if attempt.failures <= known:
            attempt, _failed = await flakes.rerun(attempt, run_once, known)
        return attempt.runs

    async def _run_once(self, version: Version) -> Attempt:
        runs = await self.baseline.scratch.run(version, [run.check for run in self.after])
        return Attempt(runs, {name for run in runs for name in self._failures(run)})

    def _failures(self, run: Run) -> set[str]:
        before = of_check(self.before, run.check)
        return counting.failures(run, before, allow_failing=self.allow_failing)

    def _failed_tests(self, old: Run) -> set[str]:
        """Return the old tests that fail on the new code, or that it keeps from running."""
        added = self.side.added_tests
        new = {name for name, test in old.tests.items() if {test.file, test.suite} & added}
        failed = self._failures(old) - new - {old.label}
        before = of_check(self.before, old.check)
        if before is None or not old.tests:
            return failed
        lost = counting.compare(before.tests, old.tests).lost
        if not failed:
            return set(lost)
        # The tests of a file that does not load are named, rather than the file. Others may be
        # missing only because the runner has stopped at the first failure.
        unloaded = {name for name in lost if before.tests[name].suite in failed}
        return failed - {before.tests[name].suite for name in unloaded} | unloaded

    async def _fails_as_a_whole(self, old: Run, new: Run) -> bool:
        """Return whether a run that names no failed test shows that the change needs a verdict."""
        side, before = self.side, of_check(self.before, old.check)
        if old.label not in counting.failures(old):
            return bool(before and before.tests and not old.tests)  # It ended before the tests.
        changes_runner = side.changes("configuration", "script")
        if old.tests and not changes_runner and _TOO_LITTLE_COVERAGE.search(old.result.output):
            return False  # Only the new tests cover the new code.
        if before and before.result.verified:
            return True
        # The command need not pass on the branch, so it may lack only tests that the change adds.
        if not side.files:
            return False
        if old.tests or not new.passed_tests:
            return True
        if not changes_runner or old.result.exit_code in _NO_SUCH_TEST:
            return False
        paths = await self.baseline.trees.paths(self.baseline.commit)
        return side.changes("script") or any(map(judging_paths.is_test, paths))

    async def _own_checks_before(self, old_runs: list[Run]) -> list[Run]:
        """Return runs that show which tests a task's own checks had before the change.

        The branch is checked for that only if a test may have been silenced, which is when one is
        skipped or none is seen to pass.
        """
        own = [run for run in self.after if of_check(self.before, run.check) is None]
        is_doubtful = any(
            not run.passed_tests or any(it.outcome == "skipped" for it in run.tests.values())
            for run in own
        )
        if is_doubtful and self.side.candidate != self.baseline.commit:
            return (await self.baseline.run_once([run.check for run in own])).runs
        added = self.side.added_tests
        return [
            Run(it.check, it.result, {n: t for n, t in it.tests.items() if t.file not in added})
            for it in old_runs
            if of_check(own, it.check)
        ]

    def _renamable(self, old: Run | None) -> set[str]:
        """Return the tests that pass as they were written, in files that the change edits."""
        if old is None or not self.side.changes("test", "script"):
            return set()
        edited = set(self.side.files)
        is_any_edited = self.side.changes("test")
        return {
            name
            for name in old.passed_tests
            if old.tests[name].file in edited or (old.tests[name].file is None and is_any_edited)
        }
