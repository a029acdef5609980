"""Reading tasks."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import bindparam, func, select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.core.text import fold, shorten
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_texts, tasks

Status = Literal["pending", "claimed", "in_progress", "completed", "failed", "cancelled"]
Stage = Literal["checking", "in-review", "merging"]
TAKEN: tuple[Status, ...] = ("claimed", "in_progress")
OPEN: tuple[Status, ...] = ("pending", *TAKEN)
DEAD_ENDS: tuple[Status, ...] = ("failed", "cancelled")
LIMIT = 10_000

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
    position: int
    """How many tasks the team had before it. Unlike numbers, positions have no gaps."""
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
    reviewer: str | None = None
    stage: Stage | None = None
    """How far it has come since its holder reported it completed."""
    review_message: MessageId | None = None
    failures: int = 0
    """How often a check, a review or the merge has turned it down."""
    caps: list[str] | None = None
    """The caps of the turn that created it. Whoever works on it does so under them."""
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
    return get_all(tx, team, [task_id])[0]


def get_all(tx: Transaction, team: Team, task_ids: Iterable[str]) -> list[Task]:
    """Each once, in the order of their numbers."""
    matches = {each: re.fullmatch(r"t?([0-9]{1,9})", fold(each)) for each in task_ids}
    numbers = {each: int(match[1]) if match else 0 for each, match in matches.items()}
    found = numbered(tx, team, numbers.values())
    for task_id in (each for each, number in numbers.items() if number not in found):
        known = f"Its tasks are t1 to t{team.next_task - 1}." if team.counts else "It has none yet."
        raise Refusal("unknown-task", f"The team has no task {shorten(task_id, 80)!r}. {known}")
    return list(found.values())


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


def has_pending_for(tx: Transaction, team: Team, assignee: str) -> bool:
    """As its holder or as its reviewer."""
    has_part = (tasks.c.assignee == assignee) | (tasks.c.reviewer == assignee)
    theirs = _OURS.where(tasks.c.status == "pending", has_part)
    return bool(_select(tx, theirs.limit(1), team))


def ready_for_strangers(tx: Transaction, team: Team, members: Collection[str]) -> list[Task]:
    """Some of the ready tasks whose assignee never joined."""
    return _select(tx, _READY.where(tasks.c.assignee.not_in([*members, NOBODY])).limit(16), team)


def open_twin(tx: Transaction, team: Team, fingerprint: str) -> Task | None:
    twins = _select(tx, _OURS.where(tasks.c.fingerprint == fingerprint), team)
    return next((task for task in twins if task.status in OPEN), None)


def texts(tx: Transaction, task: Task) -> Texts:
    columns = (task_texts.c.description, task_texts.c.output, task_texts.c.checks)
    own = (task_texts.c.team == task.team, task_texts.c.number == task.number)
    return Texts(**tx.execute(select(*columns).where(*own)).mappings().one())


def previews(
    tx: Transaction, team: Team, numbers: Collection[int], length: int
) -> dict[int, Texts]:
    starts = (func.substr(task_texts.c[name], 1, length) for name in ("description", "output"))
    chosen = (task_texts.c.team == team.id, task_texts.c.number.in_(numbers))
    rows: Any = tx.execute(select(task_texts.c.number, *starts).where(*chosen))
    return {number: Texts(description, output) for number, description, output in rows}
