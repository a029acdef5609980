"""What the guard remembers between changes: the branch's test results, and which tests have failed.

It is kept in files in the branch's pool, which no agent can write. If they are lost, the branch is
only checked again.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.text import digest
from dsh_switchboard.services.checks.definitions import Check, CheckResult
from dsh_switchboard.services.checks.results import Test
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.guard.comparing import Run

# Each task that waits for a review may yet become the branch's head.
_TREES_KEPT = 40
_FAILURES_KEPT = 200

Value = TypeVar("Value")


@dataclass(frozen=True)
class _StoredRun:
    result: CheckResult
    tests: list[Test]


class Memory:
    def __init__(self, branch: Branch) -> None:
        self._pool, self._setup = Path(branch.pool), branch.setup

    def _path(self, kind: str, tree: str, checks: Sequence[Check]) -> Path:
        key = digest(tree, self._setup, [each.arguments() for each in checks])
        return self._pool / f"{kind}-{key[:32]}.json"

    def _read(self, path: Path, shape: type[Value]) -> Value | None:
        with suppress(OSError, ValidationError):
            return TypeAdapter(shape).validate_json(path.read_bytes())
        return None

    def _write(self, path: Path, shape: type[Value], value: Value, kept: int) -> None:
        if not self._pool.is_dir():  # The branch has been closed meanwhile.
            return
        write_file(path, TypeAdapter(shape).dump_json(value).decode())
        kind = path.name.partition("-")[0]
        by_age = sorted(self._pool.glob(f"{kind}-*.json"), key=lambda it: it.stat().st_mtime_ns)
        for old in by_age[:-kept]:
            old.unlink(missing_ok=True)

    def runs_on(self, tree: str, checks: Sequence[Check]) -> list[Run] | None:
        stored = self._read(self._path("results", tree, checks), list[_StoredRun])
        if stored is None:
            return None
        return [
            Run(check, each.result, {test.name: test for test in each.tests})
            for check, each in zip(checks, stored, strict=True)
        ]

    def keep_runs(self, tree: str, runs: Sequence[Run]) -> None:
        stored = [_StoredRun(run.result, list(run.tests.values())) for run in runs]
        path = self._path("results", tree, [run.check for run in runs])
        self._write(path, list[_StoredRun], stored, _TREES_KEPT)

    def failed_on(self, tree: str, checks: Sequence[Check]) -> dict[str, bool]:
        """Return what has ever failed on a tree, each with whether a rerun at once has passed."""
        return self._read(self._path("failed", tree, checks), dict[str, bool]) or {}

    def note_failed(
        self, tree: str, checks: Sequence[Check], ever: Collection[str], last: Collection[str]
    ) -> None:
        """Record what has failed in any of a series of runs, and what still has in the last."""
        if ever:
            known = self.failed_on(tree, checks)
            known |= {name: known.get(name, False) or name not in last for name in ever}
            self._write(self._path("failed", tree, checks), dict[str, bool], known, _FAILURES_KEPT)

    @property
    def last_tried(self) -> str | None:
        """The tree of the last change whose code has run in the queue's copies."""
        return self._read(self._pool / "tried-last.json", str)

    def note_tried(self, tree: str) -> None:
        self._write(self._pool / "tried-last.json", str, tree, kept=1)

    @property
    def flaky_on_branch(self) -> set[str]:
        """The tests that have been seen both to pass and to fail with no change of anyone's."""
        return self._read(self._pool / "flaky-tests.json", set[str]) or set()

    def note_flaky_on_branch(self, names: Collection[str]) -> None:
        if names:
            everything = self.flaky_on_branch | set(names)
            self._write(self._pool / "flaky-tests.json", set[str], everything, kept=1)
