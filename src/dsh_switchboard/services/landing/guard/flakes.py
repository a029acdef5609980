"""Telling a flaky test from a failing one, and finding out whether a change has brought it.

A test is flaky if it fails and then passes on the same tree.
"""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass

import anyio

from dsh_switchboard.services.landing.evidence import NOT_FOUND
from dsh_switchboard.services.landing.guard.comparing import Run

RERUNS = 4
"""How often failing tests are run again at most, unless they are known to be flaky."""
RERUN_SECONDS = 20
"""The time after which no further rerun is begun. The first always is."""
RERUNS_OF_FLAKY = 8
RUNS_WITH_CHANGE = 3
RUNS_WITHOUT_CHANGE = 8


@dataclass(frozen=True)
class CheckRuns:
    """One run of some checks, with what counts against it."""

    runs: list[Run]
    failures: set[str]

    @property
    def may_pass_next_time(self) -> bool:
        """Whether a rerun is worth its time. It is not after a timeout, or for a missing tool."""
        return all(run.result.exit_code not in (None, NOT_FOUND) for run in self.runs)


RunOnce = Callable[[], Awaitable[CheckRuns]]


async def rerun(
    first: CheckRuns,
    run_once: RunOnce,
    known_flaky: Collection[str],
    repeat_seconds: float | None = None,
) -> tuple[CheckRuns, set[str]]:
    """Run again until all passes, or some failure has lasted.

    Return the last attempt, and all that has failed in any. If some other run has failed in the
    same way already, `repeat_seconds` is the time that it took, and it counts as the first rerun.
    """
    last, ever, lasting = first, set(first.failures), set(first.failures)
    began, count = anyio.current_time() - (repeat_seconds or 0), int(repeat_seconds is not None)
    while last.failures and last.may_pass_next_time:
        if lasting <= set(known_flaky):
            most = RERUNS_OF_FLAKY
        else:
            has_names = any(run.failed_tests for run in last.runs)
            most = RERUNS if has_names and anyio.current_time() - began < RERUN_SECONDS else 1
        if count >= most:
            break
        last, count = await run_once(), count + 1
        ever |= last.failures
        lasting &= last.failures
    return last, ever


async def failing_in_any(names: set[str], run_once: RunOnce, most: int) -> set[str]:
    """Return those of these tests that fail in any of up to `most` runs."""
    seen: set[str] = set()
    for _ in range(most):
        if seen == names:
            break
        seen |= names & (await run_once()).failures
    return seen
