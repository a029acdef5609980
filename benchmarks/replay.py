"""Gives a project's last commits to the guard as tasks, and counts what becomes of them.

Every verdict is a yes. Exits 1 if a commit is wrongly sent back, or lands with other files than
its own. The project's commands run with no sandbox, so replay only a project that you trust.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import textwrap
from collections import Counter
from dataclasses import replace
from pathlib import Path

import anyio

from dsh_switchboard.host.agents import View
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.services.checks.running import DEFAULT_SECONDS, Checker
from dsh_switchboard.services.landing import copies, intake, opening, start
from dsh_switchboard.services.landing.branch_git import BranchGit
from dsh_switchboard.services.landing.changes import Change, Landed, NeedsVerdict, Passed, SentBack
from dsh_switchboard.services.landing.guard import screening
from dsh_switchboard.services.landing.guard.commits import Commits
from dsh_switchboard.services.landing.queue import Queue
from dsh_switchboard.services.workspaces import commands
from dsh_switchboard.services.workspaces.authors import Author
from dsh_switchboard.services.workspaces.surroundings import Surroundings

AT_ONCE = "landed at once"
VERDICT = "needed a verdict"
RED = "sent back, and red by itself"
WRONG = "wrongly sent back"
ALTERED = "landed with other files"
CLEAN = "passed the screening"
STOPPED = "stopped by the screening"


class StandIn:
    """Stands in for dsh, which runs commands, and for a team, which has no objections."""

    run = staticmethod(commands.run_directly)

    branch = reserved = None

    async def is_last(self):
        return True

    async def last_head(self):
        return self.branch.head

    async def note_landed(self):
        self.branch.head = self.reserved

    async def note_needs_no_commit(self, submission):
        """The replay keeps no record of tasks."""

    async def objection_to(self, paths):
        return None

    async def reserve(self, candidate, submission):
        self.reserved = candidate
        return True

    async def note_wait(self, reason):
        raise RuntimeError(f"Nobody else uses the scratch clone, and yet {reason}.")

    async def note_moved(self, before, after):
        """The replay itself moves the branch past a commit that is sent back."""

    async def note_dropped(self, ref):
        raise RuntimeError(f"The replay takes no commit off the branch, and yet {ref} was kept.")


def git(directory, *arguments):
    return subprocess.check_output(
        ["git", "-C", directory, *arguments], encoding="utf-8", errors="replace"
    ).strip()


class Replay:
    def __init__(self, clone, branch, check_commands):
        self.clone, self.branch, self.stand_in = clone, branch, StandIn()
        self.stand_in.branch = branch
        self.git = BranchGit(branch, self.stand_in, self.stand_in)
        self.checker = Checker(self.stand_in, View())
        author = Author(writes=str(clone))
        self.checks = [Check(type="command", target=it, origin=author) for it in check_commands]

    def tree_of(self, commit):
        return git(self.clone, "rev-parse", f"{commit}^{{tree}}")

    async def screen(self, task, commit, title):
        """Return what the screening alone makes of a commit, and the details."""
        found = await screening.screen(
            Commits(self.git), self.branch.guard, f"{commit}^", commit, title
        )
        return (STOPPED, found.text) if found else (CLEAN, "")

    async def land(self, task, commit, title):
        """Return what becomes of a commit, and the details. The branch then has its files."""
        copy = self.git.copy(self.branch.copy_path("holder"))
        await copies.prepare_for_work(self.branch, copy, self.branch.head)
        await copy.git("read-tree", "-u", "--reset", commit)
        change = Change(
            id=task,
            attempt=1,
            title=title,
            directory=copy.path,
            asked_at=0,
            branch_checks=self.checks,
        )
        queue, kind, details = Queue(self.checker, self.git, self.stand_in), AT_ONCE, ""
        outcome = await intake.examine(self.checker, self.git, change)
        if isinstance(outcome, Passed):
            outcome = await queue.land(change, outcome.submission)
        if isinstance(outcome, NeedsVerdict):
            kind, details = VERDICT, outcome.submission.findings.case
            outcome = await queue.land(change, approved(outcome.submission))
        if isinstance(outcome, SentBack):
            kind, details = RED if await self.is_red(commit) else WRONG, outcome.evidence
        else:
            assert isinstance(outcome, Landed), outcome
            if self.tree_of(self.branch.ref) != self.tree_of(commit):
                kind, details = ALTERED, git(self.clone, "diff", "--stat", self.branch.ref, commit)
            details = "\n".join(filter(None, [counts(outcome.submission.findings), details]))
        await self.catch_up_with(commit)
        return kind, details

    async def catch_up_with(self, commit):
        if self.tree_of(self.branch.ref) != (tree := self.tree_of(commit)):
            same = git(self.clone, "commit-tree", "-m", "Catch up", "-p", self.branch.ref, tree)
            git(self.clone, "update-ref", self.branch.ref, same)
        await self.git.current_head()

    async def is_red(self, commit):
        """Say whether a commit fails its checks in a plain clone, with no guard and no counting."""
        with tempfile.TemporaryDirectory(dir=self.clone.parent) as folder:
            git(self.clone, "clone", "--quiet", "--shared", "--no-checkout", ".", folder)
            git(folder, "checkout", "--quiet", "--detach", commit)
            for script in filter(None, [self.branch.setup, *(it.target for it in self.checks)]):
                result = await commands.run(
                    self.stand_in,
                    script,
                    Path(folder),
                    root=Path(folder),
                    seconds=DEFAULT_SECONDS,
                    surroundings=Surroundings(tree=Path(folder)),
                )
                if not result.passed:
                    return True
        return False


def approved(submission):
    return replace(submission, findings=submission.findings.allowed_by("the replay"))


def counts(findings):
    if findings is None:
        return ""
    if findings.tests_after is None:
        return "Tests were not counted."
    said = f"Tests: {findings.tests_before} before, {findings.tests_after} after"
    if findings.added:
        said += f", {len(findings.added)} added, {findings.added_that_fail_without} fail without it"
    return said + (". The old tests were run too." if findings.ran_old_tests else ".")


async def main(options, scratch):
    clone = scratch / "project"
    git(Path.cwd(), "clone", "--quiet", "--no-checkout", "--", options.repository, clone)
    git(clone, "config", "user.name", "Replay")
    git(clone, "config", "user.email", "replay@example.com")
    listing = ("rev-list", "--first-parent", "--reverse", f"--max-count={options.commits + 1}")
    first, *commits = git(clone, *listing, options.until, "--").split()
    git(clone, "checkout", "--quiet", "--detach", first)
    branch, _notes = await opening.open_branch(
        StandIn(), clone, branch_id="replay", title="Replay", machine="", setup=options.setup
    )
    replay = Replay(clone, branch, options.check or [])
    if options.check:
        found = await start.check(replay.checker, replay.git, replay.checks)
        if trouble := found.obstacle or found.failure:
            sys.exit(f"The checks do not pass at {first[:10]}, where the replay starts.\n{trouble}")
    step = replay.land if options.check else replay.screen
    totals = Counter(dict.fromkeys([AT_ONCE, VERDICT, RED, WRONG] if options.check else [CLEAN], 0))
    for number, commit in enumerate(commits, 1):
        title = git(clone, "log", "-1", "--format=%s", commit)
        kind, details = await step(f"t{number}", commit, title)
        totals[kind] += 1
        print(f"{commit[:10]} {kind}: {title}", flush=True)
        if details:
            print(textwrap.indent(details, "    "), flush=True)
    said = ", ".join(f"{count} {kind}" for kind, count in totals.items())
    print(f"{len(commits)} commits after {first[:10]}: {said}.")
    return bool(totals[WRONG] or totals[ALTERED])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="a path or a URL, which is cloned and left as it is")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--check", action="append", help="a command that every commit must pass")
    what.add_argument(
        "--screen-only",
        action="store_true",
        help="only look for secrets and junk, which runs none of the project's code",
    )
    parser.add_argument("--setup", help="the command that installs what the checks need")
    parser.add_argument("--commits", type=int, default=50, help="first-parent commits (50)")
    parser.add_argument("--until", default="HEAD", help="the last commit to replay (HEAD)")
    options = parser.parse_args()
    if options.commits < 1:
        parser.error("--commits must be at least 1")
    # The scratch folder is outside this checkout, whose settings a test runner would else find.
    with tempfile.TemporaryDirectory(prefix="replay-") as folder:
        scratch = Path(folder).resolve()
        os.environ |= {"XDG_DATA_HOME": str(scratch / "data"), "GIT_CONFIG_GLOBAL": os.devnull}
        try:
            sys.exit(anyio.run(main, options, scratch))
        except subprocess.CalledProcessError as error:
            sys.exit(error.returncode)  # Git has said what is wrong.
