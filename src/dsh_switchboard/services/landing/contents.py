"""Finding out which of the tasks that landed are still on the branch.

The person may reset, rebase or delete the branch at any time, also while no dsh runs. So a record
of what has landed is believed only while git shows the branch where the queue left it.
"""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.landing.branch import Branch
from dsh_switchboard.services.sessions.projects import read_git_file
from dsh_switchboard.services.workspaces.reading_git import read_only_git


@dataclass(frozen=True)
class Contents:
    """What has become of the tasks that landed. A task is known by its number."""

    present: dict[int, str] = field(default_factory=dict)
    """The tasks on the branch, each with its commit there."""
    taken_off: list[int] = field(default_factory=list)
    """The tasks that the branch no longer holds."""
    unknown: dict[int, str] = field(default_factory=dict)
    """The tasks that landed in a repository which cannot be read from here, with their commits."""
    is_merged: bool = False
    """Whether the branch has gone, and `present` are the tasks that the person's checkout has."""
    is_deleted: bool = False
    """Whether it has gone with no trace in that checkout, as after a squash. All is `unknown`."""

    def commit_of(self, number: int) -> str | None:
        """Return a task's commit, unless it is known not to be on the branch."""
        return self.present.get(number) or self.unknown.get(number)


def trailers(title: str, task_id: str) -> str:
    """Return the lines that end a task's commit message, by which it is known after a rebase."""
    return f"Switchboard-Team: {one_line(title, 64)}\nSwitchboard-Task: {task_id}"


def read(branch: Branch, title: str, landed: dict[int, str]) -> Contents:
    """Ask git which of the tasks that landed are on the branch now.

    `landed` has each task's commit by its number. `title` is the team's name, as in `trailers`.
    """
    git_dir = Path(branch.repository.git_dir)
    try:
        tip = _tip(git_dir, branch.ref)
        if tip is None:
            return Contents(taken_off=list(landed))
        if tip == branch.head and not branch.was_rewritten:
            return Contents(present=landed)
        commits, by_trailer = _history(git_dir, branch.base, tip, title)
    except Refusal:
        return Contents(unknown=landed)
    contents = Contents()
    for number, commit in landed.items():
        if commit in commits:
            contents.present[number] = commit
        elif number in by_trailer:  # A rebase has given the task another commit.
            contents.present[number] = by_trailer[number]
        else:
            contents.taken_off.append(number)
    return contents


def after_deletion(branch: Branch, landed: dict[int, str]) -> Contents:
    """Return what has become of the tasks of a branch that the person has deleted."""
    lacking = set(landed.values())
    with suppress(Refusal):  # Git may have cleared those commits away.
        lacking = lacking_in_checkout(branch, lacking)
    merged = {number: commit for number, commit in landed.items() if commit not in lacking}
    if not merged:
        return Contents(unknown=landed, is_deleted=True)
    return Contents(merged, [each for each in landed if each not in merged], is_merged=True)


def is_in_checkout(branch: Branch, found: Contents) -> bool:
    """Return whether the person has merged all that is on the branch into their checkout."""
    with suppress(Refusal):
        return bool(found.present) and not lacking_in_checkout(branch, found.present.values())
    return False


def has_branch(branch: Branch) -> bool:
    """Return whether the branch exists, or refuse if its repository cannot be read."""
    return _tip(Path(branch.repository.git_dir), branch.ref) is not None


def count_beyond(branch: Branch, tip: str, other: str) -> int:
    """Count the commits that `tip` has and `other` lacks. `HEAD` is the person's own."""
    revisions = ("--end-of-options", tip, f"^{other}", "--")
    return int(read_only_git(Path(branch.repository.top), "rev-list", "--count", *revisions))


def starts_from(branch: Branch, base: str) -> bool:
    """Return whether a name means the branch's upstream, or the commit at which it started."""
    top, verify = Path(branch.repository.top), ("rev-parse", "--verify")
    ref = read_only_git(top, *verify, "--symbolic-full-name", "--end-of-options", base).strip()
    commit = read_only_git(top, *verify, "--end-of-options", f"{base}^{{commit}}").strip()
    return ref == branch.upstream.ref or commit == branch.base


def upstream_tip(branch: Branch) -> str | None:
    """Return the upstream's commit, if that is not the one which the branch builds on."""
    ref = branch.upstream.ref
    tip = _tip(Path(branch.repository.git_dir), ref) if ref else None
    return None if tip == branch.persons_last else tip


def is_upstream_rewritten(branch: Branch) -> bool:
    """Return whether the branch has commits that the person has since taken off its upstream."""
    tip, last = upstream_tip(branch), branch.persons_last
    return bool(
        tip and count_beyond(branch, last, tip) and not count_beyond(branch, last, branch.ref)
    )


def count_unmerged(branch: Branch) -> int:
    """Count the upstream's commits that the branch lacks, unless the upstream has the branch."""
    tip = upstream_tip(branch)
    return (
        count_beyond(branch, tip, branch.ref)
        if tip and count_beyond(branch, branch.ref, tip)
        else 0
    )


def lacking_in_checkout(branch: Branch, commits: Collection[str]) -> set[str]:
    """Return those of the commits that the person's checkout does not contain."""
    feed = "".join(f"{each}\n" for each in (*commits, "^HEAD"))
    listed = read_only_git(Path(branch.repository.top), "rev-list", "--stdin", feed=feed)
    return set(commits) & set(listed.split())


def _tip(git_dir: Path, ref: str) -> str | None:
    # Until git packs its refs, the tip is in a file, which is far quicker to read than to ask for.
    loose = read_git_file(git_dir / ref)
    if re.fullmatch("[0-9a-f]{40,64}", loose):
        return loose
    listed = read_only_git(git_dir, "for-each-ref", "--format=%(refname) %(objectname)", ref)
    return dict(line.split() for line in listed.splitlines()).get(ref)


@lru_cache(maxsize=64)
def _history(git_dir: Path, base: str, tip: str, title: str) -> tuple[set[str], dict[int, str]]:
    """Return the commits since the base, and for each task the latest whose trailers name it."""
    shape = ("--reverse", "--ignore-missing", "--encoding=UTF-8", "--format=%B%x00")
    log = read_only_git(git_dir, "rev-list", *shape, tip, f"^{base}", "--")
    # This matches the trailers of any of the team's tasks, and captures the number after the "t".
    names_task = re.compile("^" + re.escape(trailers(title, "t")) + r"(\d{1,9})$", re.MULTILINE)
    commits: set[str] = set()
    by_trailer: dict[int, str] = {}
    # Each entry is a line "commit SHA" and then the commit's message, and ends in a NUL.
    for entry in log.split("\0")[:-1]:
        heading, _, message = entry.lstrip().partition("\n")
        commit = heading.removeprefix("commit ")
        commits.add(commit)
        for number in names_task.findall(message):
            by_trailer[int(number)] = commit
    return commits, by_trailer
