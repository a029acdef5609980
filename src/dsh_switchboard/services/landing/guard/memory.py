"""What the guard remembers between changes: results of checks by tree, and what has failed.

It is kept in files in the branch's pool, which no agent can write. If they are lost, the branch is
only checked again.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

from pydantic import TypeAdapter, ValidationError

from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.text import digest
from dsh_switchboard.services.checks.definitions import Check, CheckResult
from dsh_switchboard.services.checks.results import Test
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.landing.guard.comparing import Run
from dsh_switchboard.services.workspaces.copies import Copy

# Each task in the queue or in review may yet become the branch's head, and has up to four trees.
_TREES_KEPT = 160
_FAILURES_KEPT = 200

Kind = Literal["results", "passed"]
"""`results` are what changes are compared with. Runs that have `passed` need not be made again."""

Value = TypeVar("Value")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class _StoredRun:
    result: CheckResult
    tests: list[Test]


class Memory:
    def __init__(self, branch: Branch) -> None:
        self._pool, self._setup = Path(branch.pool), branch.setup
        # The list starts afresh whenever the person takes commits off the branch.
        self._heads_file = self._pool / f"heads-{len(branch.kept)}.json"

    def _path(self, kind: str, tree: str, checks: Sequence[Check]) -> Path:
        key = digest(tree, self._setup, [each.arguments() for each in checks])
        return self._pool / f"{kind}-{key[:32]}.json"

    def _read(self, path: Path, shape: type[Value]) -> Value | None:
        with suppress(OSError, ValidationError):
            return cast(Value, _adapter(shape).validate_json(path.read_bytes()))
        return None

    def _write(self, path: Path, shape: type[Value], value: Value, kept: int) -> None:
        if not self._pool.is_dir():  # The branch has been closed meanwhile.
            return
        write_file(path, _adapter(shape).dump_json(value).decode())
        kind = path.name.partition("-")[0]
        if len(files := list(self._pool.glob(f"{kind}-*.json"))) > kept:
            with suppress(FileNotFoundError):  # Another run is clearing up at this moment.
                for old in sorted(files, key=lambda it: it.stat().st_mtime_ns)[:-kept]:
                    old.unlink()

    def runs_on(
        self, tree: str, checks: Sequence[Check], kind: Kind = "results"
    ) -> list[Run] | None:
        stored = self._read(self._path(kind, tree, checks), list[_StoredRun])
        if stored is None:
            return None
        return [
            Run(check, each.result, {test.name: test for test in each.tests})
            for check, each in zip(checks, stored, strict=True)
        ]

    def keep_runs(self, tree: str, runs: Sequence[Run], kind: Kind = "results") -> None:
        stored = [_StoredRun(run.result, list(run.tests.values())) for run in runs]
        path = self._path(kind, tree, [run.check for run in runs])
        self._write(path, list[_StoredRun], stored, _TREES_KEPT)

    def forget_pass(self, tree: str, checks: Sequence[Check]) -> None:
        self._path("passed", tree, checks).unlink(missing_ok=True)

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

    def _tried_file(self, copy: Copy) -> Path:
        return self._pool / f"tried-{digest(str(copy.root))[:16]}.json"

    def last_tried(self, copy: Copy) -> str | None:
        """Return the tree of the last candidate whose code has run in a clean copy."""
        return self._read(self._tried_file(copy), str)

    def note_tried(self, copy: Copy, tree: str) -> None:
        self._write(self._tried_file(copy), str, tree, _TREES_KEPT)

    @property
    def heads(self) -> list[str]:
        """The last trees that the branch has been at."""
        return self._read(self._heads_file, list[str]) or []

    def note_head(self, tree: str) -> None:
        if tree not in (heads := self.heads):
            self._write(self._heads_file, list[str], [*heads, tree][-_TREES_KEPT:], kept=1)

    @property
    def flaky_on_branch(self) -> set[str]:
        """The tests that have been seen both to pass and to fail with no change of anyone's."""
        return self._read(self._pool / "flaky-tests.json", set[str]) or set()

    def note_flaky_on_branch(self, names: Collection[str]) -> None:
        if names:
            everything = self.flaky_on_branch | set(names)
            self._write(self._pool / "flaky-tests.json", set[str], everything, kept=1)
