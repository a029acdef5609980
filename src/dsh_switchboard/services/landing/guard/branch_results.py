"""How the checks fare on the branch itself, against which each change is measured."""

from collections.abc import Sequence

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.landing import evidence
from dsh_switchboard.services.landing.guard import comparing, flakes
from dsh_switchboard.services.landing.guard.clean_copy import SetupFailed
from dsh_switchboard.services.landing.guard.clean_runs import CleanRuns, Request
from dsh_switchboard.services.landing.guard.commits import Version
from dsh_switchboard.services.landing.guard.comparing import Run
from dsh_switchboard.services.landing.guard.flakes import CheckRuns
from dsh_switchboard.services.landing.guard.holdout import Holdout


class BranchResults:
    """Finds out how checks fare on a commit of the branch, running them only if that is unknown."""

    def __init__(self, clean: CleanRuns, commit: str) -> None:
        self.clean, self.commit = clean, commit
        self.commits, self.memory = clean.commits, clean.memory

    async def remembered(self, checks: Sequence[Check], beside: str = "") -> list[Run] | None:
        """Return the runs of these checks. `beside` is the hash of the held-back files, if any."""
        tree = await self.commits.id_of(self.commit)
        return await to_thread.run_sync(self.memory.runs_on, tree + beside, checks)

    async def remember(self, commit: str, runs: Sequence[Run], beside: str = "") -> None:
        if runs:
            tree = await self.commits.id_of(commit)
            await to_thread.run_sync(self.memory.keep_runs, tree + beside, runs)

    async def run_once(self, checks: Sequence[Check], *, may_be_known: bool = False) -> CheckRuns:
        run_checks = self.clean.first_runs if may_be_known else self.clean.run
        try:
            runs = await run_checks(Request(Version(self.commit), checks, is_meant_to_fail=True))
        except SetupFailed as error:  # No change is to blame, so the caller tries again later.
            raise Refusal("check-failed", evidence.setup_failed(error.failure)) from error
        return CheckRuns(runs, {name for run in runs for name in comparing.failures(run)})

    async def measure(self, checks: Sequence[Check]) -> list[Run]:
        """Run the branch's checks, and once more if they fail, so as to know a flaky test."""
        first = await self.run_once(checks)
        last = first
        if first.failures and first.may_pass_next_time:
            last = await self.run_once(checks)
        if first.failures != last.failures:
            self.memory.note_flaky_on_branch(first.failures ^ last.failures)
            known = self.memory.flaky_on_branch
            if last.failures <= known:
                last, _failed = await flakes.rerun(last, lambda: self.run_once(checks), known)
        await self.remember(self.commit, last.runs)
        return last.runs

    async def runs(self, checks: Sequence[Check]) -> list[Run]:
        return (await self.remembered(checks) or await self.measure(checks)) if checks else []

    async def held_back_runs(self, holdout: Holdout, plain: Sequence[Run]) -> list[Run]:
        if not plain:
            return []
        runs = await self.remembered([each.check for each in plain], holdout.digest)
        if runs is None:
            request = Request(Version(self.commit), [each.check for each in plain], holdout)
            runs = holdout.own_part(await self.clean.run(request), plain)
            await self.remember(self.commit, runs, holdout.digest)
        return runs
