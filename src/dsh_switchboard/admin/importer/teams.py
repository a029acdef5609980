"""Importing dsh-forge's teams. The records here have the shape of its team files."""

from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from pydantic import Field

from dsh_switchboard.admin.importer.reading import Count, Id, Item, Moment, Record, shaped
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.tasks import NOBODY, TAKEN, Status, transitions
from dsh_switchboard.store import Transaction

TaskId = Annotated[str, shaped("t[1-9][0-9]{0,8}", lambda: _("a task's id, such as t1"))]


class Member(Record):
    id: Id
    session_id: Id
    role: str = ""
    created_at: Moment = 0


class Task(Record):
    id: TaskId
    title: str
    description: str = ""
    assignee: Annotated[str, Field(max_length=200)] = NOBODY
    dependencies: list[TaskId] = []
    status: Status
    output: str | None = None
    created_at: Moment = 0


class Team(Record):
    team_id: Id
    name: str
    goal: str = ""
    captain: Id
    members: list[Member] = []
    tasks: list[Task] = []
    next_task: Count = 1
    """The number that the team's next task would get."""
    created_at: Moment = 0
    archived_at: Moment | None = None


def item(old: Team, where: str) -> Item:
    return Item("teams", old.team_id, where, partial(_store, old=old))


def _graph(old: Team) -> dict[str, list[str]]:
    """Return the ids of each task's dependencies, by the task's id."""
    return {task.id: task.dependencies for task in old.tasks}


def _check(tx: Transaction, old: Team) -> None:
    """Refuse a team that contradicts itself, or one that is in the store."""
    member_keys = [members.CAPTAIN, *(fold(member.id) for member in old.members)]
    graph = _graph(old)
    repeats_a_member = len(set(member_keys)) < len(member_keys)
    repeats_a_task = len(graph) < len(old.tasks)
    if teams.exists(tx, old.team_id) or repeats_a_member or repeats_a_task:
        raise Refusal("duplicate", _("the team's id, a member's or a task's is used twice"))
    try:
        # The order includes every id that is named as a dependency.
        if unknown := set(TopologicalSorter(graph).static_order()) - graph.keys():
            raise Refusal(
                "unknown-task", _("a task depends on {id}, which is missing", id=min(unknown))
            )
    except CycleError:
        raise Refusal("dependency-cycle", _("its tasks depend on each other in a circle")) from None
    sessions = (old.captain, *(member.session_id for member in old.members))
    is_live = old.archived_at is None
    if is_live and len(set(sessions)) < len(sessions):
        raise Refusal("duplicate", _("one session is in the team twice"))
    if is_live and any(members.of_session(tx, SessionId(each)) for each in sessions):
        raise Refusal("already-in-team", _("its captain or a member is already in another team"))


def _store(tx: Transaction, old: Team) -> None:
    _check(tx, old)
    team = teams.Team(
        id=old.team_id,
        name=old.name,
        goal=old.goal,
        captain=SessionId(old.captain),
        created_at=old.created_at,
        ended_at=old.archived_at,
        next_task=max(old.next_task, 1),
        imported=old.archived_at is None,  # This holds a live team until `import --release`.
    )
    member_transitions.create_team(tx, team)
    for place, member in enumerate(old.members, 1):
        new = members.Member(
            team=team.id,
            key=fold(member.id),
            name=member.id,
            session=SessionId(member.session_id),
            kind="spawned",
            role=member.role,
            created_at=member.created_at,
            place=place,
            parent=team.captain,
            serving=team.ended_at is None,
        )
        member_transitions.join(tx, new)
    # The file gives a task's assignee as a session's id or as a member's.
    key_by_session = {old.captain: members.CAPTAIN}
    key_by_session |= {member.session_id: fold(member.id) for member in old.members}
    stored: dict[str, tasks.Task] = {}
    by_id = {task.id: task for task in old.tasks}
    # Each task is stored after those that it depends on.
    for task_id in TopologicalSorter(_graph(old)).static_order():
        task = by_id[task_id]
        is_taken_by_nobody = task.status in TAKEN and not fold(task.assignee)
        stored[task.id] = tasks.Task(
            team=team.id,
            number=int(task.id.removeprefix("t")),
            position=team.task_count,
            title=task.title,
            assignee=key_by_session.get(task.assignee, fold(task.assignee)),
            status="pending" if is_taken_by_nobody else task.status,
            created_at=task.created_at,
            changed_at=tx.now,
        )
        needed = [stored[each] for each in set(task.dependencies)]
        texts = tasks.Texts(task.description, task.output)
        transitions.create(tx, team, THE_PERSON, stored[task.id], texts, needed)
