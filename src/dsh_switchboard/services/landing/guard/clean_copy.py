"""Running checks on a tree as someone would who had just cloned it."""

import os
from dataclasses import dataclass

from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.running import Checker
from dsh_switchboard.services.landing import copies
from dsh_switchboard.services.landing.guard import judging_parts, judging_paths
from dsh_switchboard.services.landing.guard.commits import File, Version
from dsh_switchboard.services.landing.guard.comparing import Run
from dsh_switchboard.services.workspaces import installation
from dsh_switchboard.services.workspaces.commands import Result
from dsh_switchboard.services.workspaces.copies import Copy
from dsh_switchboard.services.workspaces.folders import remove_tree


class SetupFailed(Exception):
    def __init__(self, failure: Result) -> None:
        super().__init__(failure.summary)
        self.failure = failure


@dataclass(frozen=True)
class CleanCopy:
    checker: Checker
    copy: Copy
    setup: str | None

    async def make_ready(self, version: Version) -> None:
        """Put the copy at a version, and set it up. Raise `SetupFailed`."""
        await copies.move_to(self.copy, version.commit)
        self._clear_above()
        if version.replaced:
            await self._replace(version)
        if failure := await installation.ensure(self.copy, self.setup, as_new=True):
            raise SetupFailed(failure)
        # The setup could put a link in the copy's place, which this process must never follow.
        if not self.copy.exists:
            raise SetupFailed(Result(False, "has moved the copy away", "", exit_code=0))

    def _clear_above(self) -> None:
        """Remove the settings that an earlier check has left in the folder around the copy.

        Runners search the folders above a project, and no diff would show such a file.
        """
        for path in self.copy.root.iterdir():
            is_settings = judging_paths.kind_of(path.name, is_new=True) == "configuration"
            if is_settings or judging_parts.has_settings(path.name) or path.name == "node_modules":
                remove_tree(path)

    async def _replace(self, version: Version) -> None:
        git = self.copy.git
        lines = []
        for path, file in version.replaced.items():
            # The mode 0 removes a path. Git then ignores the id, but it must have the right length.
            entry = f"{file.mode} {await self._blob(file)}" if file else f"0 {version.commit}"
            lines.append(f"{entry}\t{path}")
        await git.paths("update-index", "--index-info", feed=lines)
        await git("commit", "--quiet", "--no-verify", "--allow-empty", "--message=Guard")
        await self.copy.reset("HEAD")

    async def _blob(self, file: File) -> str:
        if isinstance(file.content, str):
            return file.content
        blob = await self.copy.git.shell("git hash-object -w --stdin", feed=file.content)
        return os.fsdecode(blob).strip()

    async def run_one(self, check: Check) -> Run:
        if check.is_command:
            result, tests = await self.checker.run_counting(check, self.copy)
        else:
            (result,), tests = await self.checker.run([check], self.copy, since=0), {}
        return Run(check, result.model_copy(update={"merged": True}), tests)
