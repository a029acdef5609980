"""The trial of a candidate: its checks in a clean copy, and then each step of the guard."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from anyio import to_thread

from dsh_switchboard.core.text import digest
from dsh_switchboard.services.checks.definitions import CheckResult
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import Change, Submission, Unfit
from dsh_switchboard.services.landing.findings import THE_PLAN, Findings
from dsh_switchboard.services.landing.guard import ahead, comparing, held_back, judging_side, words
from dsh_switchboard.services.landing.guard.branch_results import BranchResults
from dsh_switchboard.services.landing.guard.candidate import Candidate
from dsh_switchboard.services.landing.guard.clean_copy import SetupFailed
from dsh_switchboard.services.landing.guard.clean_runs import CleanRuns, Request
from dsh_switchboard.services.landing.guard.commits import Commits, Version
from dsh_switchboard.services.landing.guard.comparing import Run, of_check
from dsh_switchboard.services.landing.guard.holdout import Holdout
from dsh_switchboard.services.landing.guard.judging_side import JudgingSide
from dsh_switchboard.services.landing.guard.old_tests import Judgement, OldTests
from dsh_switchboard.services.workspaces.git import readable_name


@dataclass(frozen=True)
class Tried:
    results: list[CheckResult]
    """The results of the checks on the candidate."""
    findings: Findings | None = None
    objection: str | None = None
    """Why the change goes back to its author, if it does."""
    is_behind: bool = False
    """See `SentBack.is_behind`."""


class Trial:
    """One candidate on one head. `run_ahead` does the slow part, and `run` gives the outcome.

    For `run_ahead`, the head may itself be a candidate. `run` is for once that has landed.
    """

    def __init__(
        self,
        checker: Checker,
        commits: Commits,
        git: BranchGit,
        change: Change,
        below: Sequence[str],
        candidate: str,
    ) -> None:
        """`below` are the branch's head and the candidates on it, up to this one's parent."""
        self._branch, self._change = git.branch, change
        self._below, self._head, self._candidate = below, below[-1], candidate
        self._clean = CleanRuns(checker, commits, git, candidate, change.branch_commands, below)
        self._baseline = BranchResults(self._clean, self._head)
        self._commits, self._commands = self._clean.commits, change.commands
        self._before: list[Run] = []
        """The runs of the branch's own checks on the head."""
        self._touches_tests = True
        self._checked = Candidate(git.branch, self._baseline, change, candidate)

    async def _holdout(self) -> Holdout | None:
        directory = self._branch.guard.holdout
        return await to_thread.run_sync(Holdout.read, directory) if directory else None

    async def _digest(self, holdout: Holdout | None) -> str:
        """Return `Findings.judged`."""
        return digest(
            [await self._commits.id_of(each) for each in (self._head, self._candidate)],
            [each.arguments() for each in self._change.checks],
            [self._branch.setup, self._branch.guard.model_dump()],
            holdout and [holdout.digest, self._change.is_last],
        )

    async def _side(self, runs: Sequence[Run]) -> tuple[JudgingSide, set[str]]:
        """Return the change's judging side, and the files that these runs have found tests in."""
        files = {test.file for run in runs for test in run.tests.values() if test.file}
        subfolder = self._branch.repository.subfolder
        side = await judging_side.find(
            self._commits, self._head, self._candidate, self._commands, subfolder, files
        )
        return side, files

    async def run_ahead(self, submission: Submission) -> set[str]:
        """Make the runs that `run` will need, side by side. Return what fails on the candidate."""
        holdout = await self._holdout()
        if submission.findings and submission.findings.judged == await self._digest(holdout):
            return set()
        common = self._change.branch_commands
        before = await BranchResults(self._clean, self._below[0]).remembered(common) or []
        self._checked.before = before
        side, _files = await self._side(before)
        self._touches_tests = bool(side.parts)
        further = ahead.likely_requests(self._change, side, before, holdout)
        failures = await self._checked.run_ahead(further)
        own = self._change.own_commands
        if own and not failures and self._candidate != self._head:
            # These come afterwards, since nothing shows that they can run beside themselves.
            with suppress(SetupFailed):
                await self._clean.run_ahead(Request(Version(self._head), own))
        return failures

    def note_repeat(self, seconds: float) -> None:
        """Record that a candidate on top of this one has failed in the same way, in that time."""
        # New tests may need a port that the old ones did not, which both runs could have lacked.
        self._checked.repeat_seconds = None if self._touches_tests else seconds

    async def run(self, submission: Submission, *, is_last: bool) -> Tried:
        """Try the candidate. `is_last` says whether by now no other change is still to come."""
        self._change = replace(self._change, is_last=is_last)
        holdout = await self._holdout()
        judged = await self._digest(holdout)
        base = submission.base and await self._commits.id_of(submission.base)
        is_behind = self._checked.is_behind = base != await self._commits.id_of(self._head)
        findings = submission.findings
        if findings and findings.judged == judged:  # Only a verdict has come since.
            self._checked.results = [each for each in submission.results if each.merged]
        else:
            try:
                found = await self._judge(submission, holdout)
            except Unfit as objection:
                await self._clean.forget_passes()
                return Tried(self._checked.results, objection=str(objection), is_behind=is_behind)
            if found.changed_tests:
                await self._clean.forget_passes()
            permission = findings.permission if findings else None
            findings = found.model_copy(update={"judged": judged, "permission": permission})
        is_allowed_ahead = self._change.tests_may_change and not findings.has_lost_all_tests
        if findings.needs_verdict and is_allowed_ahead:
            findings = findings.allowed_by(THE_PLAN)
        return Tried(self._checked.results, findings)

    async def _judge(self, submission: Submission, holdout: Holdout | None) -> Findings:
        common = self._change.branch_commands
        known = await self._baseline.remembered(common) if common else []
        self._before = known if known is not None else await self._baseline.runs(common)
        self._checked.before = self._before
        runs, flaky = await self._checked.passing_runs(submission)

        side, test_files = await self._side([*self._before, *runs])
        old = await self._old_tests(side, runs, is_remembered=bool(known))
        if old.silent and not side.parts:
            raise Unfit(words.no_test_ran(old.silent[0]))
        score = await self._held_back(holdout, runs, old) if holdout and runs else None
        failing_without, passing_without = await self._try_added_tests(side, runs, old.added)
        resolved, hunks = await self._resolved_on_judging_side(submission, test_files)
        case = await words.case(self._commits, side, old) if old.changed else ""
        of_branch = [run for run in runs if of_check(self._before, run.check)]
        await self._baseline.remember(self._candidate, of_branch)
        earlier = submission.findings
        return Findings(
            tests_before=comparing.count_passed(self._before or old.of_own_checks),
            tests_after=comparing.count_passed(of_branch or runs),
            still_failing=len({test.name for run in runs for test in run.failed_tests}),
            uncounted=[run.label for run in runs if not run.tests],
            added=old.added,
            renamed=sorted(old.renamed),
            added_that_fail_without=failing_without,
            added_that_pass_without=passing_without,
            judging_files=[readable_name(each) for each in side.files],
            ran_old_tests=old.has_run,
            changed_tests=[*old.changed, *resolved],
            has_clashed=self._clean.has_clashed or bool(earlier and earlier.has_clashed),
            has_lost_all_tests=old.has_lost_all,
            case=f"{case}\n\n{hunks}".strip(),
            held_back=score.passed if score else None,
            held_back_waiting=score.waiting if score else 0,
            flaky=sorted(flaky | old.flaky | self._clean.flaky | (score.flaky if score else set())),
        )

    async def _resolved_on_judging_side(
        self, submission: Submission, test_files: set[str]
    ) -> tuple[list[str], str]:
        """Return the judging files that the author of a merge has edited, and the hunks.

        The upstream's new tests have never run on the branch, so no result would show their loss.
        """
        if not (self._change.merges and submission.commit):
            return [], ""
        draft, subfolder = self._change.merges.draft, self._branch.repository.subfolder
        side = await judging_side.find(
            self._commits, draft, submission.commit, self._commands, subfolder, test_files
        )
        if not side.files:
            return [], ""
        return [readable_name(it) for it in side.files], await words.hunks(self._commits, side)

    async def _old_tests(
        self, side: JudgingSide, runs: list[Run], *, is_remembered: bool
    ) -> Judgement:
        judge = partial(
            OldTests,
            self._baseline,
            side,
            after=runs,
            allow_failing=self._branch.guard.allow_failing,
        )
        old = await judge(before=self._before).judge()
        if is_remembered and old.lost and not (side.files or old.silent):
            # A test may skip itself on the branch too by now, as when its database is down.
            remembered = self._before
            self._before = await self._baseline.measure(self._change.branch_commands)
            if [run.tests for run in remembered] != [run.tests for run in self._before]:
                old = await judge(before=self._before).judge()
        return old

    async def _held_back(
        self, holdout: Holdout, runs: list[Run], old: Judgement
    ) -> held_back.Score:
        tests = held_back.HeldBackTests(
            self._baseline,
            holdout,
            self._before,
            may_wait=not self._change.is_last,
            allow_failing=self._branch.guard.allow_failing,
        )
        # Where the old judging side serves as well, it is used, so that the change has no say in
        # how the held-back tests are run.
        version, plain = old.for_held_back or (Version(self._candidate), runs)
        return await tests.judge(self._candidate, version, plain)

    async def _try_added_tests(
        self, side: JudgingSide, runs: Sequence[Run], added: list[str]
    ) -> tuple[int, list[str]]:
        """Run the added tests without the change. Return how many fail, and those that pass."""
        version = side.with_old_code()
        if not (added and side.parts):
            return 0, []
        if version == Version(self._candidate):  # The change is nothing but tests.
            return 0, added
        without: list[Run] = []
        counted = [run.check for run in runs if run.tests]
        with suppress(SetupFailed):
            without = await self._clean.first_runs(ahead.on_old_code(side, self._change, counted))
        tests = {name: test for run in runs for name, test in run.tests.items()}
        tests_without = {name: test for run in without for name, test in run.tests.items()}
        passing = {name for run in without for name in run.passed_tests}
        failing = sum(comparing.had_failed(tests[name], tests_without) for name in added)
        return failing, [name for name in added if name in passing]
