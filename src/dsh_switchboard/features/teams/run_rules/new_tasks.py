"""Adding a task to a run, with the run's own record of it."""

from collections.abc import Sequence
from dataclasses import replace

from dsh_switchboard.core.text import as_title, digest, one_line
from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import TITLE_LIMIT, Task, Texts, transitions
from dsh_switchboard.services.plans import PlanTask
from dsh_switchboard.store import Transaction


def fitted(task: PlanTask) -> PlanTask:
    """Return a plan's task with a title that fits on a line. Its description keeps what is cut."""
    description = task.description
    if len(task.title) > TITLE_LIMIT:
        description = f"Its title in full: {task.title}\n\n{description}".strip()
    return replace(task, title=as_title(task.title, TITLE_LIMIT), description=description)


def add(
    tx: Transaction,
    team: Team,
    actor: Actor,
    planned: runs.RunTask,
    title: str,
    texts: Texts,
    needed: list[Task],
) -> Task:
    task = add_to_team(tx, team, actor, planned.number, title, texts, needed)
    runs.add_task(tx, planned)
    return task


def fingerprint_of(title: str, texts: Texts) -> str:
    """Return the hash by which `tasks.open_twin` finds a task that was added with these words."""
    return digest(title, texts.description)


def add_to_team(
    tx: Transaction,
    team: Team,
    actor: Actor,
    number: int,
    title: str,
    texts: Texts,
    needed: Sequence[Task] = (),
) -> Task:
    """Add a task that is assigned to nobody, without a run's record of it."""
    task = Task(
        team=team.id,
        number=number,
        position=team.task_count,
        title=one_line(title, TITLE_LIMIT),
        fingerprint=fingerprint_of(title, texts),
        created_at=tx.now,
        changed_at=tx.now,
    )
    transitions.create(tx, team, actor, task, texts, list(needed))
    return task
