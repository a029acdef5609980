"""Adding a task to a run, with the run's own record of it."""

from dataclasses import replace

from dsh_switchboard.core.text import one_line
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
    return replace(task, title=one_line(task.title, TITLE_LIMIT), description=description)


def add(
    tx: Transaction,
    team: Team,
    actor: Actor,
    planned: runs.RunTask,
    title: str,
    texts: Texts,
    needed: list[Task],
) -> Task:
    task = Task(
        team=team.id,
        number=planned.number,
        position=team.task_count,
        title=title,
        created_at=tx.now,
        changed_at=tx.now,
    )
    transitions.create(tx, team, actor, task, texts, needed)
    runs.add_task(tx, planned)
    return task
