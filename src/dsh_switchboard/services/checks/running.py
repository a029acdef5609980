"""Running a list of checks in a checkout or in a copy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from anyio import to_thread

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import trim
from dsh_switchboard.host.agents import View
from dsh_switchboard.host.commands import Commands
from dsh_switchboard.services.checks import verification
from dsh_switchboard.services.checks.definitions import (
    Baseline,
    Check,
    CheckResult,
    first_failure,
)
from dsh_switchboard.services.checks.results import Tests
from dsh_switchboard.services.checks.results.counting import MOST_OUTPUT_BYTES, Counting
from dsh_switchboard.services.checks.verification import Verdict, commits
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import projects
from dsh_switchboard.services.workspaces import commands
from dsh_switchboard.services.workspaces.authors import Author
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.surroundings import Surroundings

DEFAULT_SECONDS = 600
# This much of the output is searched for failures when tests are not counted.
_SEARCHED_BYTES = 2**19


@dataclass(frozen=True)
class Checkout:
    """A directory of the person's in which work is checked, as opposed to a copy of ours."""

    directory: Path
    root: str | None
    """The folder that a check's paths may not lead out of."""


Place = Checkout | Copy


@dataclass(frozen=True)
class Checker:
    """Runs checks. It needs only a way to run commands, and the paths that must stay hidden."""

    runner: Commands
    view: View

    @classmethod
    def of(cls, hub: Hub) -> Self:
        view = View.without(hub.settings.home, hub.settings.dsh_home)
        return cls(commands.runner_of(hub), view)

    async def run(self, checks: Sequence[Check], place: Place, since: int) -> list[CheckResult]:
        """Run the checks, and return their results. A commit is new if made after `since`.

        Commands are slow, so they go last, and none is run once a check has failed.
        """
        results: list[CheckResult] = []
        for check in checks:
            if not check.is_command:
                results.append(await self._verify(check, place, since))
        for check in checks:
            if check.is_command and first_failure(results) is None:
                results.append(await self._run_command(check, place))
        return results

    async def run_counting(self, check: Check, copy: Copy) -> tuple[CheckResult, Tests]:
        """Run a command in a copy, and return what became of each of its tests as well."""
        cwd = copy.directory / (check.cwd or "")
        if not cwd.is_dir():
            return await self._run_command(check, copy), {}
        assert isinstance(check.origin, Author)
        writable, _ = _sandbox_for(check.origin, copy)
        try:
            async with Counting.prepare(copy.path, cwd, writable) as counting:
                result = await counting.during(
                    lambda: self._execute(check, copy, MOST_OUTPUT_BYTES, counting)
                )
                tests, output = await to_thread.run_sync(counting.read, result)
        except Refusal as refusal:
            # Megabytes of control characters grow too long for dsh to send once they are escaped.
            if refusal.reason != "too-large":
                raise
            return await self._run_command(check, copy, commands.KEPT_BYTES), {}
        if not result.passed and counting.is_mentioned_in(output):
            # A runner may have refused what was added for counting, which must not fail the check.
            uncounted = await self._run_command(check, copy)
            if uncounted.verified or not tests:
                return uncounted, {}
        return await _result_of(check, replace(result, output=output)), tests

    async def _verify(self, check: Check, place: Place, since: int) -> CheckResult:
        """Look for the file, the text or the commit that a check names."""
        try:
            if check.wants_new_commit:
                assert isinstance(check.origin, Baseline)
                cwd = place.directory / (check.cwd or "")
                verdict = await to_thread.run_sync(commits.find_new, cwd, check.origin.head, since)
            else:
                verdict = await self._verify_claim(check, place)
        except Refusal as refusal:
            verdict = Verdict(False, refusal.message)
        return CheckResult(
            **check.arguments(), verified=verdict.verified, evidence=verdict.evidence
        )

    async def _verify_claim(self, check: Check, place: Place) -> Verdict:
        claim = verification.Claim.model_validate(
            check.model_dump(include={"type", "target", "path", "cwd"})
        )
        # A claim may name any path in the copy, or in the checkout.
        root = str(place.path) if isinstance(place, Copy) else place.root
        verdict = await verification.run(str(place.directory), claim, root, self.view)
        if not (verdict.verified and check.is_about_commits):
            return verdict
        # A commit that nothing refers to is lost at git's next clean-up, so it does not count.
        sha = verdict.evidence.split()[0]  # The evidence for a commit starts with its full sha.
        if await to_thread.run_sync(commits.is_reachable, Path(verdict.cwd), sha):
            return verdict
        return Verdict(False, f"no branch, tag or HEAD reaches the commit {sha}")

    async def _run_command(
        self, check: Check, place: Place, most_bytes: int = _SEARCHED_BYTES
    ) -> CheckResult:
        cwd = place.directory / (check.cwd or "")
        if not cwd.is_dir():
            evidence = f"{cwd} is not a directory"
            return CheckResult(**check.arguments(), verified=False, evidence=evidence)
        return await _result_of(check, await self._execute(check, place, most_bytes))

    async def _execute(
        self, check: Check, place: Place, most_bytes: int, counting: Counting | None = None
    ) -> commands.Result:
        assert isinstance(check.origin, Author)
        writable, surroundings = _sandbox_for(check.origin, place)
        script = trim(check.target).replace("\r\n", "\n")
        return await commands.run(
            self.runner,
            counting.script_for(script) if counting else script,
            place.directory / (check.cwd or ""),
            root=writable or (counting.folder if counting else None),
            surroundings=surroundings,
            seconds=check.timeout_seconds or DEFAULT_SECONDS,
            confined=check.origin.confined,
            quoted_as=script,
            kept_bytes=most_bytes,
        )


async def _result_of(check: Check, result: commands.Result) -> CheckResult:
    most = commands.KEPT_BYTES
    if result.passed:
        output = result.output.encode()[-most:].decode(errors="ignore")
    else:
        # A host in which no check fails is spared the memory of the patterns.
        from dsh_switchboard.services.checks import excerpts

        output = await to_thread.run_sync(excerpts.end_with_first_failures, result.output, most)
    return CheckResult(
        **check.arguments(),
        verified=result.passed,
        evidence=result.summary,
        exit_code=result.exit_code,
        output=output,
    )


def _sandbox_for(author: Author, place: Place) -> tuple[Path | None, Surroundings]:
    """Return the folder that an author's command may write in a place, and what it can see."""
    if isinstance(place, Copy):
        # A copy's `root` is the folder around it, which also holds its member's review copy.
        if author.writes is None:
            return None, place.surroundings
        return place.root, place.surroundings_with_cache
    writable = author.root_for(place.directory)
    tree = Path(projects.checkout_root(str(place.directory.resolve())))
    git_dir = projects.shared_git_dir(tree)
    if git_dir is None:  # The tree is not a linked worktree.
        workspace = place.directory if author.writes is None else Path(author.writes)
        return writable, Surroundings(readable=(workspace, tree))
    # Like a copy, a linked worktree is checked with the repository's other checkouts hidden, so
    # that a test cannot pass on their files.
    others = tuple(each for each in projects.checkouts_of(git_dir) if each != tree)
    if writable and not writable.is_relative_to(tree):
        # The author's workspace may be the main checkout, which is now hidden from the command.
        writable = tree
    return writable, Surroundings(tree=tree, hidden=others, readable=(git_dir, tree))
