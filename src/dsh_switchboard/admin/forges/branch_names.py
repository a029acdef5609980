"""Finds the name that a team's branch has, or is to get, on the remote.

That is its own name, unless the remote has other work under it, as from another machine's run of
the same plan. Nothing about this is stored: a branch there is ours if it holds one of our commits.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Literal

from dsh_switchboard.admin.forges.pushing import Pusher
from dsh_switchboard.admin.forges.target import Remote
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _


@dataclass(frozen=True)
class RemoteBranch:
    name: str
    state: Literal["absent", "behind", "same", "ahead", "diverged"]
    """How it stands to the local branch."""


def find(
    pusher: Pusher,
    remote: Remote,
    branches: Mapping[str, str],
    name: str,
    tip: str,
    landed: Collection[str],
) -> RemoteBranch:
    """`landed` are the commits of the team's tasks, also as they were before any rebase."""
    namesakes = {
        each: commit
        for each, commit in sorted(branches.items())
        if landed and re.fullmatch(rf"{re.escape(name)}(-\d+)?", each)
    }
    here = pusher.at_hand(namesakes.values())
    unseen = [each for each, commit in namesakes.items() if commit not in here]
    if unseen and name in branches:
        pusher.fetch(remote, unseen)
    ours = pusher.at_hand(landed)
    for each, commit in namesakes.items():
        if ours <= pusher.beyond(ours, [commit]):
            continue
        if not pusher.beyond([commit], [tip]):
            return RemoteBranch(each, "same" if commit == tip else "behind")
        if name in branches:  # Otherwise it is another run's, which has started from our branch.
            return RemoteBranch(each, "diverged" if pusher.beyond([tip], [commit]) else "ahead")
    names = chain([name], (f"{name}-{number}" for number in count(2)))
    return RemoteBranch(next(each for each in names if each not in branches), "absent")


def lacks_commits(remote: Remote, there: RemoteBranch, name: str) -> Refusal:
    """Return the refusal for a branch that has gone on without the local one."""
    return Refusal(
        "push-failed",
        _(
            "{there} on {remote} has commits that the local branch lacks, and a push is never "
            "forced. Merge them: `git switch {name} && git pull --no-rebase {remote} {there} && "
            "git switch -`.",
            there=there.name,
            remote=remote.name,
            name=name,
        ),
    )
