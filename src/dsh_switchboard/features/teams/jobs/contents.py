"""Which of a team's tasks are on its branch now.

The person may reset, rebase or delete the branch at any time, also while no dsh runs. So the
record of what has landed is believed only while git shows the branch where the queue left it.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.branches import Branch
from dsh_switchboard.features.teams.tasks import submissions
from dsh_switchboard.services.checks.verification.commits import read_only_git
from dsh_switchboard.services.sessions.projects import read_git_file
from dsh_switchboard.store import Transaction


@dataclass(frozen=True)
class Contents:
    present: dict[int, str] = field(default_factory=dict)
    """The tasks on the branch, each with its commit there."""
    taken_off: list[int] = field(default_factory=list)
    """The tasks that landed, and that the branch no longer holds."""
    unknown: dict[int, str] = field(default_factory=dict)
    """The tasks that landed in a repository which cannot be read from here."""

    def commit_of(self, number: int) -> str | None:
        """Return a task's commit, unless it is known not to be on the branch."""
        return self.present.get(number) or self.unknown.get(number)


def trailers(team_name: str, task_id: str) -> str:
    """Return the lines that end a task's commit message, by which a rebased one is known."""
    return f"Switchboard-Team: {one_line(team_name, 64)}\nSwitchboard-Task: {task_id}"


def of(tx: Transaction, branch: Branch | None) -> Contents:
    if branch is None or not (landed := submissions.landed(tx, branch.team)):
        return Contents()
    git_dir = Path(branch.repository.git_dir)
    if branch.machine != tx.machine:
        return Contents(unknown=landed)
    try:
        tip = _tip(git_dir, branch.ref)
        if tip == branch.head and not branch.was_rewritten:
            return Contents(landed)
        name = teams.get(tx, branch.team).name
        commits, by_trailer = _history(git_dir, branch.base, tip, name) if tip else (set(), {})
    except Refusal:
        return Contents(unknown=landed)
    found = {n: commit if commit in commits else by_trailer.get(n) for n, commit in landed.items()}
    present = {number: commit for number, commit in found.items() if commit}
    return Contents(present, [number for number in landed if number not in present])


def _tip(git_dir: Path, ref: str) -> str | None:
    # Until git packs its refs, the tip is in a file, which is far quicker to read than to ask for.
    if re.fullmatch("[0-9a-f]{40,64}", loose := read_git_file(git_dir / ref)):
        return loose
    listed = read_only_git(git_dir, "for-each-ref", "--format=%(refname) %(objectname)", ref)
    return dict(line.split() for line in listed.splitlines()).get(ref)


@lru_cache(maxsize=64)
def _history(git_dir: Path, base: str, tip: str, team: str) -> tuple[set[str], dict[int, str]]:
    """Return the commits since the team's start, and the latest that names each of its tasks."""
    shape = ("--reverse", "--ignore-missing", "--encoding=UTF-8", "--format=%B%x00")
    log = read_only_git(git_dir, "rev-list", *shape, tip, f"^{base}", "--")
    names_task = re.compile("^" + re.escape(trailers(team, "t")) + r"(\d{1,9})$", re.MULTILINE)
    commits: set[str] = set()
    by_trailer: dict[int, str] = {}
    for entry in log.split("\0")[:-1]:
        heading, _, message = entry.lstrip().partition("\n")
        commits.add(commit := heading.removeprefix("commit "))
        by_trailer |= {int(number): commit for number in names_task.findall(message)}
    return commits, by_trailer
