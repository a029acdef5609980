"""Adding a task to a run, with the run's own record of it."""

from dataclasses import replace

from dsh_switchboard.core.text import one_line
from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task, Texts, transitions
from dsh_switchboard.store import Transaction

_TITLE_CHARACTERS = 160


def as_stored(title: str, description: str) -> tuple[str, str]:
    """Return a title that fits on a line, and the description, which keeps one that was cut."""
    short = one_line(title, _TITLE_CHARACTERS)
    if len(title) <= _TITLE_CHARACTERS:
        return short, description
    return short, f"{description}\n\nIts title in full: {title}".strip()


def add(
    tx: Transaction,
    team: Team,
    actor: Actor,
    planned: runs.RunTask,
    title: str,
    texts: Texts,
    needed: list[Task],
) -> Task:
    title, description = as_stored(title, texts.description)
    task = Task(
        team=team.id,
        number=planned.number,
        position=team.task_count,
        title=title,
        created_at=tx.now,
        changed_at=tx.now,
    )
    transitions.create(tx, team, actor, task, replace(texts, description=description), needed)
    runs.add_task(tx, planned)
    return task
