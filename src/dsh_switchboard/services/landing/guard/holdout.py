"""The held-back tests: files from outside the repository, laid over the tree for one run.

They run in copies of their own, from which nothing but the names of tests is ever shown. In any
other copy, checked code could save them, and print them when a later check fails.
"""

import hashlib
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import digest
from dsh_switchboard.services.landing.guard.comparing import Run
from dsh_switchboard.services.workspaces.folders import remove_tree

FILES_LIMIT = 10_000
SIZE_LIMIT = 256 * 2**20
_NOT_TESTS = (".git", "__pycache__", ".pytest_cache", ".DS_Store")


@dataclass(frozen=True)
class Holdout:
    directory: Path
    files: list[str]
    digest: str

    @classmethod
    def read(cls, directory: str) -> Self:
        """List a directory's files, or refuse. A link could lead anywhere, so none is allowed."""
        top, size = Path(directory), 0
        hashes: dict[str, str] = {}

        def unusable(problem: str) -> Refusal:
            return Refusal("check-failed", f"the holdout {directory} {problem}")

        def fail(error: OSError) -> None:
            raise error

        try:
            for folder, folders, files in os.walk(top, onerror=fail):
                folders[:] = [name for name in folders if name not in _NOT_TESTS]
                for path in (Path(folder, it) for it in (*folders, *files) if it not in _NOT_TESTS):
                    if Path(os.path.realpath(path)) != path:
                        raise unusable("has a link in it. Put the files themselves there")
                    if not path.is_file():
                        continue
                    size += path.stat().st_size
                    if len(hashes) >= FILES_LIMIT or size > SIZE_LIMIT:
                        raise unusable(f"has over {FILES_LIMIT:,} files or {SIZE_LIMIT >> 20} MiB")
                    with path.open("rb") as file:
                        content = hashlib.file_digest(file, "sha256").hexdigest()
                    hashes[path.relative_to(top).as_posix()] = content
        except OSError as error:
            raise unusable(f"cannot be read: {error.strerror}") from error
        if not hashes:
            raise unusable("has no files")
        return cls(top, sorted(hashes), digest(hashes))

    def lay_over(self, tree: Path) -> None:
        """Copy the files into a tree. A link in their way is removed, and never followed."""
        for name in self.files:
            target = tree / name
            for folder in reversed([it for it in target.parents if tree in it.parents]):
                if folder.is_symlink() or not folder.is_dir():
                    remove_tree(folder)
                    folder.mkdir()
            remove_tree(target)
            shutil.copy(self.directory / name, target, follow_symlinks=False)

    def own_part(self, runs: Sequence[Run], plain: Sequence[Run]) -> list[Run]:
        """Return what the held-back files add to some runs. `plain` are the runs without them.

        Each has only the held-back tests, and any other that fails only beside them.
        """
        files = set(self.files)
        found = []
        for run, without in zip(runs, plain, strict=True):
            tests = {
                name: test
                for name, test in run.tests.items()
                if name not in without.tests
                or test.file in files
                or test.outcome not in (without.tests[name].outcome, "passed")
            }
            # A command that fails only for tests that are not held back has nothing against it.
            is_fine = run.result.verified or (bool(run.failed_tests) and bool(run.result.exit_code))
            result = run.result.model_copy(update={"verified": is_fine})
            found.append(replace(run, result=result, tests=tests))
        return found
