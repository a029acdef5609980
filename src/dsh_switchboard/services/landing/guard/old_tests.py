"""Having the old tests judge a change: each must still run, and must pass as it was written."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.landing.guard import comparing, flakes, judging_paths, renames
from dsh_switchboard.services.landing.guard.branch_results import BranchResults
from dsh_switchboard.services.landing.guard.clean_copy import SetupFailed
from dsh_switchboard.services.landing.guard.clean_runs import Request
from dsh_switchboard.services.landing.guard.commits import Version
from dsh_switchboard.services.landing.guard.comparing import Run, of_check
from dsh_switchboard.services.landing.guard.flakes import CheckRuns
from dsh_switchboard.services.landing.guard.judging_side import JudgingSide
from dsh_switchboard.services.workspaces.git import readable_name

_TOO_LITTLE_COVERAGE = re.compile(
    r"Required test coverage of \S+ not reached|Coverage failure: total|coverage threshold for"
    r"|does not meet \S+ threshold"
)
# With these, pytest says that a test which it was asked for does not exist, or that none does.
_NO_SUCH_TEST = (4, 5)


@dataclass
class Judgement:
    has_run: bool = False
    """Whether the checks have run with the old judging side."""
    broken: set[str] = field(default_factory=set)
    """The old tests that fail on the new code. Where tests have no names, the changed files."""
    untried: set[str] = field(default_factory=set)
    """The old tests that the change may have swayed, and that a runner stopped short of."""
    flaky: set[str] = field(default_factory=set)
    outputs: list[str] = field(default_factory=list)
    """How the checks have failed with the old judging side."""
    lost: set[str] = field(default_factory=set)
    """The old tests that are skipped or gone, and have not just moved."""
    renamed: set[str] = field(default_factory=set)
    silent: list[Run] = field(default_factory=list)
    """The runs on the change that have no test at all, where the branch has some."""
    has_lost_all: bool = False
    """Whether a check has lost tests, and is left with none that passes."""
    added: list[str] = field(default_factory=list)
    of_own_checks: list[Run] = field(default_factory=list)
    """What a task's own checks were compared with."""
    for_held_back: tuple[Version, list[Run]] | None = None
    """The tree with the old judging side and its runs, if further tests can be run there."""

    @property
    def changed(self) -> list[str]:
        """All that needs a verdict."""
        return sorted(self.broken | self.untried | self.lost)


def requests_for(
    side: JudgingSide, version: Version, own: list[Check], common: list[Check]
) -> list[Request]:
    """Ask for all checks on a tree with the old judging side.

    The branch's checks never see an added test that only the task's own checks name.
    """
    for_all, for_common = (side.for_checks(version, it) for it in ([*own, *common], common))
    if for_all == for_common:
        return [Request(for_all, [*own, *common])]
    return [Request(for_all, own), Request(for_common, common)]


@dataclass(frozen=True)
class OldTests:
    baseline: BranchResults
    side: JudgingSide
    before: list[Run]
    """The runs of the branch's own checks on the head."""
    after: list[Run]
    """The runs of all checks on the candidate."""
    allow_failing: bool

    async def judge(self) -> Judgement:
        found = Judgement(of_own_checks=await self._own_checks_before())
        old_runs: list[Run] = []
        for version in self.side.with_old_tests():
            old_runs = await self._judge_with(version, found)
        added = set()
        for run in self.after:
            before = of_check([*self.before, *found.of_own_checks], run.check)
            if before is None:
                continue
            comparison = await self._compare(before, run, of_check(old_runs, run.check), found)
            found.lost.update(comparison.lost)
            added.update(comparison.added)
            if comparison.lost and not run.tests:
                found.silent.append(run)
            found.has_lost_all |= bool(comparison.lost and not run.passed_tests)
        found.added = sorted(added - {name for run in self.before for name in run.tests})
        return found

    async def _compare(
        self, before: Run, after: Run, old: Run | None, found: Judgement
    ) -> comparing.Comparison:
        """Compare a check's tests with the branch's, and note those that were only renamed."""
        strict = comparing.compare(before.tests, after.tests)
        gone = [before.tests[name] for name in self._renamable(old).intersection(strict.lost)]
        if not (gone and strict.added):
            return strict
        new = [after.tests[name] for name in strict.added]
        renamed = await renames.plausible(self.baseline.commits, self.side, gone, new)
        lenient = comparing.compare(before.tests, after.tests, renamed)
        found.renamed |= set(strict.lost) - set(lenient.lost)
        return lenient

    async def _judge_with(self, version: Version, found: Judgement) -> list[Run]:
        """Run the checks on a tree with the old judging side, and note what fails there."""
        found.has_run = True
        files = {readable_name(each) for each in self.side.files or self.side.added_tests}
        try:
            runs = await self._steady_runs(version, found)
        except SetupFailed as error:
            found.broken |= files
            found.outputs.append(f"The setup {error.failure.summary}.\n{error.failure.output}")
            return []
        for old, new in zip(runs, self.after, strict=True):
            broken = self._failed_tests(old, new, found.of_own_checks)
            if not broken and await self._fails_as_a_whole(old, new):
                broken = files
            if broken:
                found.broken |= broken
                found.untried |= self._untried(old, found) - broken
                found.outputs.append(f"{old.result.evidence}.\n{old.result.output}")
        found.for_held_back = None
        if self._can_run_more_tests(runs, found):
            checks = [run.check for run in runs]
            found.for_held_back = self.side.for_checks(version, checks), runs
        return runs

    def _untried(self, old: Run, found: Judgement) -> set[str]:
        """Return the tests that a failing run has not reached, if the change could sway them."""
        before = of_check([*self.before, *found.of_own_checks], old.check)
        if before is None or not old.tests:
            return set()
        files, edited = {test.file for test in before.tests.values()}, set(self.side.files)
        return {
            name
            for name in comparing.compare(before.tests, old.tests).lost
            if before.tests[name].file in edited or not edited <= files
        }

    def _can_run_more_tests(self, runs: list[Run], found: Judgement) -> bool:
        """Return whether the old judging side would treat the held-back tests fairly.

        It does not if it keeps a runner from its tests, or if the new code may need the change's
        edits to shared fixtures and settings.
        """
        for run in runs:
            failures = self._failures(run)
            unloadable = {test.name for test in run.failed_tests if test.outcome == "unloadable"}
            if run.label in failures or failures & unloadable or run.has_stopped_early:
                return False
        files_of_tests = {test.file for run in runs for test in run.tests.values()}
        return not found.broken or (not found.untried and self.side.edited <= files_of_tests)

    async def _steady_runs(self, version: Version, found: Judgement) -> list[Run]:
        """Run the checks, and again if a test may have failed only by chance."""
        if version == Version(self.baseline.commit) and len(self.before) == len(self.after):
            return self.before
        run_once = partial(self._run_once, version)
        first = last = await run_once(may_be_known=True)
        # A test that the change has edited is expected to fail as it was written.
        edited = self.side.edited
        failed = [it for run in first.runs for it in run.failed_tests if it.name in first.failures]
        if first.failures <= self._flaky:
            last, _failed = await flakes.rerun(first, run_once, self._flaky)
        elif any(test.outcome == "failed" and test.file not in edited for test in failed):
            second = await run_once()
            passing = {name for run in second.runs for name in run.passed_tests}
            by_chance = {it.name for it in failed if it.file not in edited} & passing
            if by_chance and second.failures == first.failures - by_chance:
                last = second
        found.flaky |= first.failures - last.failures
        return last.runs

    async def _run_once(self, version: Version, *, may_be_known: bool = False) -> CheckRuns:
        clean, common = self.baseline.clean, [run.check for run in self.before]
        runs = []
        for request in requests_for(self.side, version, self._own_checks, common):
            runs += await (clean.first_runs if may_be_known else clean.run)(request)
        return CheckRuns(runs, {name for run in runs for name in self._failures(run)})

    @property
    def _own_checks(self) -> list[Check]:
        return [run.check for run in self.after if of_check(self.before, run.check) is None]

    @cached_property
    def _flaky(self) -> set[str]:
        return self.baseline.memory.flaky_on_branch

    def _failures(self, run: Run) -> set[str]:
        before = of_check(self.before, run.check)
        return comparing.failures(run, before, allow_failing=self.allow_failing)

    def _failed_tests(self, old: Run, new: Run, of_own_checks: list[Run]) -> set[str]:
        """Return the old tests that fail on the new code, or that it keeps from running."""
        added, before = self.side.added_tests, of_check([*self.before, *of_own_checks], old.check)
        is_own = of_check(self.before, old.check) is None
        tests = self._without_missing(old).tests if is_own else old.tests
        failed = {
            name
            for name in self._failures(old) & tests.keys()
            if not {tests[name].file, tests[name].suite} & added
        }
        if before is None or not tests:
            return failed
        # A test that may go on failing must not be made to pass by an edit. One that was expected
        # to fail, and now passes, is reported as a failure until that mark is taken off.
        outcomes = {name: test.outcome for name, test in before.tests.items()}
        still_failing = {test.name for test in new.failed_tests}
        for name in {name for name, test in tests.items() if test.has_failed} - still_failing:
            if outcomes.get(name) == "skipped" and name in new.passed_tests:
                failed.discard(name)
            elif outcomes.get(name) == "failed" and name not in self._flaky:
                failed.add(name)
        lost = comparing.compare(before.tests, old.tests).lost
        if not failed:
            return set(lost)
        # The tests of a file that does not load are named, rather than the file. Others may be
        # missing only because the runner has stopped at the first failure.
        unloaded = {name for name in lost if before.tests[name].suite in failed}
        return failed - {before.tests[name].suite for name in unloaded} | unloaded

    async def _fails_as_a_whole(self, old: Run, new: Run) -> bool:
        """Return whether a run that names no failed test shows that the change needs a verdict."""
        side, before = self.side, of_check(self.before, old.check)
        if old.label not in comparing.failures(old):
            return bool(before and before.tests and not old.tests)  # It ended before the tests.
        changes_runner = side.changes("configuration", "script")
        # Only the new tests cover the new code, which fails a demand for coverage. The command
        # must say so, unless the change does nothing to the judging side but add files of tests.
        only_adds = not side.files and side.added_tests <= {it.file for it in new.tests.values()}
        lacks_coverage = only_adds or _TOO_LITTLE_COVERAGE.search(old.result.output)
        if old.tests and not changes_runner and lacks_coverage:
            return False
        if before and before.result.verified:
            return True
        # The command need not pass on the branch, so it may lack only tests that the change adds.
        if not side.files:
            return False
        if old.tests or not new.passed_tests:
            return True
        if not changes_runner or old.result.exit_code in _NO_SUCH_TEST:
            return False
        paths = await self.baseline.commits.paths(self.baseline.commit)
        return side.changes("script") or any(map(judging_paths.is_test, paths))

    async def _own_checks_before(self) -> list[Run]:
        """Run a task's own checks on the branch, to see which tests they have there."""
        if not self._own_checks or self.side.candidate == self.baseline.commit:
            return []
        runs = (await self.baseline.run_once(self._own_checks, may_be_known=True)).runs
        return [self._without_missing(run) for run in runs]

    def _without_missing(self, run: Run) -> Run:
        """Return a run of a task's own check without its failures to find what the task adds."""
        new, added = of_check(self.after, run.check), self.side.added_tests
        assert new
        missing = {
            it.name for it in run.failed_tests if comparing.is_not_found(it, new.tests, added)
        }
        return replace(
            run, tests={name: it for name, it in run.tests.items() if name not in missing}
        )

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
