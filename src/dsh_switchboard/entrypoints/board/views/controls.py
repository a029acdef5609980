"""What a page needs for the buttons of a team's tasks. It comes from the commands' own rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from dsh_switchboard.admin.teams import task_rules, versions
from dsh_switchboard.core.errors import refusal_of
from dsh_switchboard.entrypoints.board.query import Context
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import Task


@dataclass(frozen=True)
class Controls:
    version: str
    """The version of the task that the page shows."""
    why_not: dict[str, str | None]
    """For each command, why its button is disabled, or None if it is not."""


def of(snapshot: Snapshot, chosen: Iterable[Task], *commands: str) -> Context:
    """Return the values that the macros `task_button` and `add_task` use."""

    def controls(task: Task) -> Controls:
        why_not = {each: task_rules.obstacle(snapshot, task, each) for each in commands}
        return Controls(versions.of(snapshot, task), why_not)

    return {
        "controls": {task.number: controls(task) for task in chosen},
        "why_no_new_task": refusal_of(partial(task_rules.to_add, snapshot)),
    }
