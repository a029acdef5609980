"""The tasks table, and the dependencies between tasks."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import ColumnElement, and_, bindparam, func, select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.core.text import fold, shorten
from dsh_switchboard.features.teams.members import member_records
from dsh_switchboard.features.teams.members.member_records import Team
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_needs, task_texts, tasks

Status = Literal["pending", "claimed", "in_progress", "completed", "failed", "cancelled"]
TAKEN: tuple[Status, ...] = ("claimed", "in_progress")
OPEN: tuple[Status, ...] = ("pending", *TAKEN)
DEAD_ENDS: tuple[Status, ...] = ("failed", "cancelled")
TASK_LIMIT = 10_000

_OURS = select(tasks).where(tasks.c.team == bindparam("id"))
_BY_NUMBER = _OURS.where(tasks.c.number.in_(bindparam("numbers", expanding=True)))
_READY = _OURS.where(tasks.c.status == "pending", tasks.c.blockers == 0)
_NEXT = (
    _READY.where(tasks.c.assignee == bindparam("assignee"))
    .order_by(tasks.c.number)
    .limit(bindparam("most"))
)
_IN_STATUS = (
    _OURS.where(tasks.c.status == bindparam("status"))
    .order_by(tasks.c.number)
    .limit(bindparam("most"))
)
NOBODY = ""
"""The assignee of an unassigned task. Unlike NULL, it can be looked up like any other."""


@dataclass(kw_only=True)
class Task:
    team: str
    number: int
    title: str
    assignee: str = NOBODY
    status: Status = "pending"
    blockers: int = 0
    """How many of its dependencies are not completed."""
    fingerprint: str = ""
    declined: list[str] = field(default_factory=list)
    message: MessageId | None = None
    """The mail that gave it to its holder."""
    told: str | None = None
    """The stall that the captain last heard of."""
    created_at: int
    changed_at: int

    @property
    def id(self) -> str:
        return f"t{self.number}"

    @property
    def ready(self) -> bool:
        return self.status == "pending" and not self.blockers


@dataclass
class Texts:
    """Kept apart, so that dispatch never reads them."""

    description: str = ""
    output: str | None = None
    checks: list[dict[str, Any]] = field(default_factory=list)


def _select(tx: Transaction, query: Any, team: Team, **parameters: object) -> list[Task]:
    return [Task(**row) for row in tx.execute(query, {"id": team.id, **parameters}).mappings()]


def numbered(tx: Transaction, team: Team, numbers: Iterable[int]) -> dict[int, Task]:
    wanted = sorted(set(numbers))
    found = _select(tx, _BY_NUMBER, team, numbers=wanted) if wanted else []
    return {task.number: task for task in sorted(found, key=lambda task: task.number)}


def get(tx: Transaction, team: Team, task_id: str) -> Task:
    match = re.fullmatch(r"t?([0-9]{1,9})", fold(task_id))
    for task in numbered(tx, team, [int(match[1])] if match else []).values():
        return task
    known = f"Its tasks are t1 to t{team.next_task - 1}." if team.counts else "It has none yet."
    raise Refusal("unknown-task", f"The team has no task {shorten(task_id, 80)!r}. {known}")


def in_status(tx: Transaction, team: Team, statuses: Iterable[Status], most: int) -> list[Task]:
    found: list[Task] = []
    for status in statuses:
        if team.counts.get(status) and len(found) < most:
            found += _select(tx, _IN_STATUS, team, status=status, most=most - len(found))
    return found


def after(tx: Transaction, team: Team, number: int, most: int) -> list[Task]:
    return _select(tx, _OURS.where(tasks.c.number > number).order_by("number").limit(most), team)


def ready_for(tx: Transaction, team: Team, assignee: str, most: int = 1) -> list[Task]:
    return _select(tx, _NEXT, team, assignee=assignee, most=most)


def ready_for_strangers(tx: Transaction, team: Team, members: Collection[str]) -> list[Task]:
    """Some of the ready tasks whose assignee never joined."""
    return _select(tx, _READY.where(tasks.c.assignee.not_in([*members, NOBODY])).limit(16), team)


def open_twin(tx: Transaction, team: Team, fingerprint: str) -> Task | None:
    twins = _select(tx, _OURS.where(tasks.c.fingerprint == fingerprint), team)
    return next((task for task in twins if task.status in OPEN), None)


def texts(tx: Transaction, task: Task) -> Texts:
    columns = (task_texts.c.description, task_texts.c.output, task_texts.c.checks)
    return Texts(**tx.execute(select(*columns).where(*_text_of(task))).mappings().one())


def previews(
    tx: Transaction, team: Team, numbers: Collection[int], length: int
) -> dict[int, Texts]:
    starts = (func.substr(task_texts.c[name], 1, length) for name in ("description", "output"))
    chosen = (task_texts.c.team == team.id, task_texts.c.number.in_(numbers))
    rows: Any = tx.execute(select(task_texts.c.number, *starts).where(*chosen))
    return {number: Texts(description, output) for number, description, output in rows}


def _text_of(task: Task) -> tuple[ColumnElement[bool], ...]:
    return task_texts.c.team == task.team, task_texts.c.number == task.number


def set_output(tx: Transaction, task: Task, output: str) -> None:
    tx.execute(task_texts.update().where(*_text_of(task)).values(output=output))


def needs(tx: Transaction, team: Team, numbers: Collection[int]) -> dict[int, list[int]]:
    """The dependencies of each of these tasks."""
    query = select(task_needs).where(task_needs.c.team == team.id, task_needs.c.task.in_(numbers))
    found = defaultdict(list)
    for row in tx.execute(query.order_by(task_needs.c.task, task_needs.c.needs)):
        found[row.task].append(row.needs)
    return found


def _dependents(task: Task) -> ColumnElement[bool]:
    needing = (task_needs.c.team == task.team, task_needs.c.needs == task.number)
    return tasks.c.number.in_(select(task_needs.c.task).where(*needing))


def waiting_on(tx: Transaction, team: Team, task: Task) -> list[Task]:
    found = _select(tx, _OURS.where(_dependents(task)).order_by("number"), team)
    return [each for each in found if each.status == "pending"]


def upstream(tx: Transaction, team: Team, numbers: Collection[int]) -> list[Task]:
    """These tasks and all that they wait for, less whatever is completed."""
    unfinished = (tasks.c.team == team.id, tasks.c.status != "completed")
    start = select(tasks.c.number).where(tasks.c.number.in_(numbers), *unfinished)
    reached = start.cte("reached", recursive=True)
    step = and_(task_needs.c.team == team.id, task_needs.c.task == reached.c.number)
    reached = reached.union(select(task_needs.c.needs).select_from(reached.join(task_needs, step)))
    query = _OURS.where(tasks.c.number.in_(select(reached.c.number)), *unfinished)
    return _select(tx, query.order_by("number"), team)


def dead_ends_above(tx: Transaction, team: Team) -> dict[int, Task]:
    """For each task that waits on a failed or cancelled one, however far up: that one."""
    dependents = defaultdict(list)
    for row in tx.execute(select(task_needs).where(task_needs.c.team == team.id)):
        dependents[row.needs].append(row.task)
    found = {task.number: task for task in in_status(tx, team, DEAD_ENDS, TASK_LIMIT)}
    queue = list(found)
    for number in queue:
        for dependent in dependents[number]:
            if dependent not in found:
                found[dependent] = found[number]
                queue.append(dependent)
    return found


def add(tx: Transaction, team: Team, task: Task, content: Texts, needed: list[Task]) -> None:
    tx.execute(tasks.insert(), vars(task))
    tx.execute(task_texts.insert(), {"team": team.id, "number": task.number, **vars(content)})
    if needed:
        set_needs(tx, team, task, needed)
    counts = Counter(team.counts) + Counter([task.status])
    member_records.change_team(
        tx, team, counts=dict(counts), next_task=max(team.next_task, task.number + 1)
    )


def set_needs(tx: Transaction, team: Team, task: Task, needed: list[Task]) -> None:
    own = (task_needs.c.team == team.id, task_needs.c.task == task.number)
    tx.execute(task_needs.delete().where(*own))
    rows = [{"team": team.id, "task": task.number, "needs": each.number} for each in needed]
    if rows:
        tx.execute(task_needs.insert(), rows)
    change(tx, team, task, blockers=sum(each.status != "completed" for each in needed))


def change(tx: Transaction, team: Team, task: Task, **values: Any) -> None:
    """Change a task, and keep the team's counts and its dependents' blockers true."""
    ours = tasks.update().where(tasks.c.team == team.id)
    status = values.get("status", task.status)
    if status != task.status:
        counts = Counter(team.counts) - Counter([task.status]) + Counter([status])
        member_records.change_team(tx, team, counts=dict(counts))
        if status == "completed":
            freed = {"blockers": tasks.c.blockers - 1, "changed_at": tx.now}
            tx.execute(ours.where(_dependents(task)).values(freed))
    if values.keys() != {"told"}:
        values["changed_at"] = tx.now
    tx.execute(ours.where(tasks.c.number == task.number), values)
    vars(task).update(values)
    tx.notify(team.topic)


def open_count(team: Team) -> int:
    return sum(team.counts.get(status, 0) for status in OPEN)


def cancel_open(tx: Transaction, team: Team) -> None:
    still_open = (tasks.c.team == team.id, tasks.c.status.in_(OPEN))
    tx.execute(tasks.update().where(*still_open).values(status="cancelled", changed_at=tx.now))
    closed = Counter({key: count for key, count in team.counts.items() if key not in OPEN})
    member_records.change_team(tx, team, counts=dict(closed + Counter(cancelled=open_count(team))))
