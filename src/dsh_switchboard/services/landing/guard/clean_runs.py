"""The runs of checks for one candidate, each in whichever clean copy the window has free.

No tree is checked twice for the same thing. A pass is remembered by the tree, the commands, the
setup and the held-back tests. A failure may come from a service that was down, so it is kept only
for the trial that it was run ahead for.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio
from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import digest
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.hub.supervision import ungrouped
from dsh_switchboard.services.landing import copies
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.guard import comparing
from dsh_switchboard.services.landing.guard.clean_copy import CleanCopy, SetupFailed
from dsh_switchboard.services.landing.guard.commits import Commits, Version
from dsh_switchboard.services.landing.guard.comparing import Run
from dsh_switchboard.services.landing.guard.holdout import Holdout
from dsh_switchboard.services.landing.guard.memory import Memory
from dsh_switchboard.services.landing.window import Place, Sharing, Span, Window
from dsh_switchboard.services.workspaces.copies import Copy


@dataclass(frozen=True)
class Request:
    """Some checks, to be run in order on one tree."""

    version: Version
    checks: Sequence[Check]
    holdout: Holdout | None = None
    """The held-back tests to lay over the tree. The runs then have no output."""
    stops_at: Callable[[Run], object] | None = None
    """Says whether a run has failed, after which no other is made. With None, all checks run."""

    tries_setup: bool = False
    """Whether the tree is to be set up even if there is no check."""

    is_meant_to_fail: bool = False
    """Whether a failure is expected, and so is believed unless it looks like a clash."""

    def is_passed_by(self, runs: Sequence[Run]) -> bool:
        return not self.failed_among(runs)

    def failed_among(self, runs: Sequence[Run]) -> list[Run]:
        return [run for run in runs if (self.stops_at or comparing.failures)(run)]


class CleanRuns:
    """Each method that runs checks raises `SetupFailed` if their tree cannot be set up."""

    def __init__(
        self,
        checker: Checker,
        commits: Commits,
        git: BranchGit,
        candidate: str,
        common: Sequence[Check],
        builds_on: Collection[str] = (),
    ) -> None:
        """`common` are the branch's own checks, and `builds_on` the commits below the candidate."""
        self._checker, self._git, self._common = checker, git, common
        self._candidate, self._builds_on = candidate, builds_on
        self.commits, self.memory = commits, Memory(git.branch)
        self.window = Window.of(git.branch)
        self.window.use_for(digest([each.target for each in common], git.branch.setup))
        self._failed_ahead: dict[str, list[Run]] = {}
        self._failed_in_crowd: dict[str, list[Run]] = {}
        self.flaky: set[str] = set()
        """What has failed beside other runs for no known reason, and has then passed."""
        self.has_clashed = False
        """Whether a run has passed after others had kept it from a port or a database."""
        self._passed: list[Request] = []

    async def _key(self, request: Request) -> str:
        """Return what stands for a request's files. That of a plain commit is its tree's id."""
        tree, replaced = await self.commits.id_of(request.version.commit), request.version.replaced
        if not (replaced or request.holdout):
            return tree
        files = sorted((path, repr(file)) for path, file in replaced.items())
        return digest(tree, files, request.holdout and request.holdout.digest)

    async def _name(self, request: Request) -> str:
        return digest(await self._key(request), [each.arguments() for each in request.checks])

    def _asks_nothing(self, request: Request) -> bool:
        return not (request.checks or (request.tries_setup and self._git.branch.setup))

    async def _remembered_pass(self, request: Request) -> list[Run] | None:
        if self._asks_nothing(request):
            return []
        key = await self._key(request)
        runs = await to_thread.run_sync(self.memory.runs_on, key, request.checks, "passed")
        if runs is None or not request.is_passed_by(runs):
            return None
        self._passed.append(request)
        return runs

    async def forget_passes(self) -> None:
        """Have this candidate's runs made anew next time, since they have not been enough.

        A test may have skipped itself only because a service was down.
        """
        for request in self._passed:
            self.memory.forget_pass(await self._key(request), request.checks)

    async def run_ahead(self, request: Request, further: Sequence[Request] = ()) -> list[Run]:
        """Have a request's runs ready for `first_runs`, beside any others that are going on.

        The `further` requests go side by side with it, and are given up if it fails.
        """

        async def run_further(each: Request) -> None:
            with suppress(SetupFailed, Refusal):  # `first_runs` meets that again, if it matters.
                await self.run_ahead(each)

        known, runs = await self._remembered_pass(request), list[Run]()
        with ungrouped():
            async with anyio.create_task_group() as others:
                for each in further:
                    others.start_soon(run_further, each)
                runs = await self._run_beside_others(request) if known is None else known
                if not request.is_passed_by(runs):
                    others.cancel_scope.cancel()
        return runs

    async def _run_beside_others(self, request: Request) -> list[Run]:
        async with self.window.place("always") as place:
            runs = await self._run_at(place, request)
        if not request.is_passed_by(runs):
            self._failed_ahead[await self._name(request)] = runs
        return runs

    async def first_runs(self, request: Request) -> list[Run]:
        """Return a request's runs, and make them only if they are not known."""
        runs = self._failed_ahead.pop(await self._name(request), None)
        if runs is None:
            known = await self._remembered_pass(request)
            return await self.run(request) if known is None else known
        sharing = self._sharing_to_confirm(request, runs)
        if sharing == "always" or (sharing == "if-safe" and self.window.runs_side_by_side):
            return runs
        async with self.window.place(sharing) as place:
            return await self._run_at(place, request) if place.is_alone else runs

    def _sharing_to_confirm(self, request: Request, runs: list[Run]) -> Sharing:
        """Say when a failure may be believed although other runs have gone on beside it."""
        failed = [run for run in request.failed_among(runs) if run.was_crowded]
        if any(run.shows_clash for run in failed):
            return "never"
        if not failed or request.is_meant_to_fail:
            return "always"
        # What the branch's checks have shown says nothing about a task's own.
        return "if-safe" if all(run.check in self._common for run in failed) else "never"

    async def run(self, request: Request) -> list[Run]:
        """Make a request's runs, whatever is known."""
        if self._asks_nothing(request):
            return []
        async with self.window.place("if-safe") as place:
            runs = await self._run_at(place, request)
        if not any(run.was_crowded and run.shows_clash for run in request.failed_among(runs)):
            return runs
        async with self.window.place("never") as place:
            return await self._run_at(place, request)

    async def _run_at(self, place: Place, request: Request) -> list[Run]:
        clean, runs, spans = await self._ready_copy(place, request), [], []
        for check in request.checks:
            began = anyio.current_time()
            run = await clean.run_one(check)
            runs.append(replace(run, was_crowded=place.was_crowded))
            if check in self._common:
                spans.append(Span(anyio.current_time() - began, began, check.target))
            if request.stops_at and request.stops_at(runs[-1]):
                break
        if request.holdout:
            await copies.move_to(clean.copy, request.version.commit)
            blank = {"output": ""}
            runs = [replace(run, result=run.result.model_copy(update=blank)) for run in runs]

        name, key = await self._name(request), await self._key(request)
        if failed := request.failed_among(runs):
            if place.was_crowded:
                self._failed_in_crowd[name] = failed
            return runs
        if earlier := self._failed_in_crowd.pop(name, None):
            self._note_recovery(earlier, place)
        elif spans:
            self.window.note_pass(max(spans))
        self._passed.append(request)
        await to_thread.run_sync(self.memory.keep_runs, key, runs, "passed")
        return runs

    def _note_recovery(self, failed: list[Run], place: Place) -> None:
        """Record that runs which had failed beside others have now passed."""
        if any(run.shows_clash for run in failed):
            self.has_clashed = True
            self.window.note_clash()
        else:
            self.flaky.update(*map(comparing.failures, failed))
            self.window.note_recovery(was_alone=place.is_alone)

    async def _ready_copy(self, place: Place, request: Request) -> CleanCopy:
        git, holdout = self._git, request.holdout
        copy = git.held_back_copy(place.number) if holdout else git.clean_copy(place.number)
        if not copy.pool.exists():  # What is tried in the copy is recorded there.
            await copy.ensure(request.version.commit)
        await self._drop_cache_of_other_work(copy)
        clean = CleanCopy(self._checker, copy, git.branch.setup)
        try:
            await clean.make_ready(request.version)
        except SetupFailed as error:
            if not holdout:
                raise
            message = f"the setup {error.failure.summary}, in the copy for the held-back tests"
            raise Refusal("check-failed", message) from error
        if holdout:
            await to_thread.run_sync(holdout.lay_over, copy.path)
        return clean

    async def _drop_cache_of_other_work(self, copy: Copy) -> None:
        """Drop a copy's package cache if work that is no part of the candidate has run with it.

        Such work could have planted a package there. What has landed does not count.
        """
        if self._git.is_before_any_work:
            return
        tree, last = await self.commits.id_of(self._candidate), self.memory.last_tried(copy)
        if last == tree:
            return
        below = {await self.commits.id_of(each) for each in self._builds_on}
        if last and last not in below and last not in self.memory.heads:
            await to_thread.run_sync(copy.cache.discard)
        self.memory.note_tried(copy, tree)
