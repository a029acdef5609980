"""What a task is, and the ways of finding one. `transitions` changes them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import bindparam, func, select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, shorten
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.checks.definitions import Check
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import task_texts, tasks

Status = Literal["pending", "claimed", "in_progress", "completed", "failed", "cancelled"]
Stage = Literal["checking", "in-review", "merging"]
"""How far a task has come since its holder handed it in. Meanwhile it stays `in_progress`."""
TAKEN: tuple[Status, ...] = ("claimed", "in_progress")
"""The statuses in which a member holds the task."""
OPEN: tuple[Status, ...] = ("pending", *TAKEN)
DEAD_ENDS: tuple[Status, ...] = ("failed", "cancelled")
"""The statuses that block a task's dependents until somebody retries it."""
TITLE_LIMIT = 160
LIMIT = 10_000
"""The most tasks that a team may have."""

_OF_TEAM = select(tasks).where(tasks.c.team == bindparam("id"))
_BY_NUMBER = _OF_TEAM.where(tasks.c.number.in_(bindparam("numbers", expanding=True)))
_READY = _OF_TEAM.where(tasks.c.status == "pending", tasks.c.blockers == 0)
_READY_FOR_ASSIGNEE = (
    _READY.where(tasks.c.assignee == bindparam("assignee"))
    .order_by(tasks.c.number)
    .limit(bindparam("most"))
)
_READY_FOR_ANYONE = _READY.order_by(tasks.c.number).limit(bindparam("most"))
_IN_STATUS = (
    _OF_TEAM.where(tasks.c.status == bindparam("status"))
    .order_by(tasks.c.number)
    .limit(bindparam("most"))
)
_TEXTS = select(task_texts).where(
    task_texts.c.team == bindparam("id"), task_texts.c.number == bindparam("number")
)

NOBODY = ""
"""The assignee of an unassigned task. Unlike NULL, it can be looked up like any other."""


@dataclass(kw_only=True)
class Task:
    team: str
    number: int
    position: int
    """The number of tasks that the team had before this one, which is its bit in `dependencies`.

    `number` would not do for that, since the numbers of imported tasks can have gaps.
    """
    title: str
    assignee: str = NOBODY
    """The key of the member that holds the task, or that is to get it."""
    status: Status = "pending"
    blockers: int = 0
    """The number of its dependencies that are not completed."""
    fingerprint: str = ""
    """A hash of all that was asked for, by which a repeated call finds the task that it made."""
    declined: list[str] = field(default_factory=list)
    """The keys of the members that have let the task go, and are not offered it again."""
    message: MessageId | None = None
    """The mail that gave the task to its holder."""
    told: str | None = None
    """The `Cause.key` of the task's last stall that was reported, so that it is reported once."""
    reviewer: str | None = None
    """The key of the member that must approve the work, if anyone must."""
    stage: Stage | None = None
    review_message: MessageId | None = None
    """The mail that asked the reviewer for its verdict, once that has been sent."""
    failures: int = 0
    """The number of times that a check, a review or the merge has turned the task down."""
    caps: list[str] | None = None
    """The ids of the caps on the turn that created the task. Its holder works under them too."""
    created_at: int
    changed_at: int

    @property
    def id(self) -> str:
        return f"t{self.number}"

    @property
    def ready(self) -> bool:
        """Whether the task waits for nothing but a member."""
        return self.status == "pending" and not self.blockers


@dataclass
class Texts:
    """A task's long parts. They are stored apart, so that scheduling need not read them."""

    description: str = ""
    output: str | None = None
    checks: list[Check] = field(default_factory=list)
    tests_may_change: bool = False
    """Whether its plan allows it to break tests that were there before."""


def _select(tx: Transaction, query: Any, team: Team, **parameters: object) -> list[Task]:
    return [Task(**row) for row in tx.execute(query, {"id": team.id, **parameters}).mappings()]


def numbered(tx: Transaction, team: Team, numbers: Iterable[int]) -> dict[int, Task]:
    wanted = sorted(set(numbers))
    found = _select(tx, _BY_NUMBER, team, numbers=wanted) if wanted else []
    return {task.number: task for task in sorted(found, key=lambda task: task.number)}


def number_in(task_id: str) -> int:
    """Return the number in an id such as `t1` or `1`, or 0, which no task has, for other text."""
    match = re.fullmatch(r"t?([0-9]{1,9})", fold(task_id))
    return int(match[1]) if match else 0


def get(tx: Transaction, team: Team, task_id: str) -> Task:
    return get_all(tx, team, [task_id])[0]


def get_all(tx: Transaction, team: Team, task_ids: Iterable[str]) -> list[Task]:
    """Return the tasks with these ids, such as `t1`, each once and in order, or refuse."""
    numbers = {task_id: number_in(task_id) for task_id in task_ids}
    found = numbered(tx, team, numbers.values())
    for task_id, number in numbers.items():
        if number not in found:
            known = _("Its tasks are t1 to t{last}.", last=team.next_task - 1)
            if not team.counts:
                known = _("It has none yet.")
            message = _(
                "The team has no task {id}. {known}", id=repr(shorten(task_id, 80)), known=known
            )
            raise Refusal("unknown-task", message)
    return list(found.values())


def in_status(tx: Transaction, team: Team, statuses: Iterable[Status], most: int) -> list[Task]:
    """Return up to `most` tasks, taking the statuses in the order given."""
    found: list[Task] = []
    for status in statuses:
        if team.counts.get(status) and len(found) < most:
            found += _select(tx, _IN_STATUS, team, status=status, most=most - len(found))
    return found


def completed_since(tx: Transaction, team: Team, since: int, most: int) -> tuple[list[Task], int]:
    """Return the first of the tasks that were completed since a time, and how many there are."""
    chosen = (tasks.c.team == team.id, tasks.c.status == "completed", tasks.c.changed_at >= since)
    count = tx.execute(select(func.count()).where(*chosen)).scalar_one()
    return _select(tx, _OF_TEAM.where(*chosen).order_by("number").limit(most), team), count


def after(tx: Transaction, team: Team, number: int, most: int) -> list[Task]:
    return _select(tx, _OF_TEAM.where(tasks.c.number > number).order_by("number").limit(most), team)


def ready_for(tx: Transaction, team: Team, assignee: str, most: int = 1) -> list[Task]:
    """Return the first ready tasks that are assigned to a member's key, or to `NOBODY`."""
    return _select(tx, _READY_FOR_ASSIGNEE, team, assignee=assignee, most=most)


def ready(tx: Transaction, team: Team, most: int) -> list[Task]:
    """Return the first ready tasks, whomever they are assigned to."""
    return _select(tx, _READY_FOR_ANYONE, team, most=most)


def has_pending_for(tx: Transaction, team: Team, assignee: str) -> bool:
    """Return whether any pending task names a member as its assignee or its reviewer."""
    has_part = (tasks.c.assignee == assignee) | (tasks.c.reviewer == assignee)
    theirs = _OF_TEAM.where(tasks.c.status == "pending", has_part)
    return bool(_select(tx, theirs.limit(1), team))


def ready_for_non_members(tx: Transaction, team: Team, members: Collection[str]) -> list[Task]:
    """Return a few of the ready tasks whose assignee is not among these members.

    That happens when a task names a member that then fails to start.
    """
    is_for_non_member = tasks.c.assignee.not_in([*members, NOBODY])
    return _select(tx, _READY.where(is_for_non_member).limit(16), team)


def open_twin(tx: Transaction, team: Team, fingerprint: str) -> Task | None:
    """Return the open task that an identical call has already created, if there is one."""
    twins = _select(tx, _OF_TEAM.where(tasks.c.fingerprint == fingerprint), team)
    return next((task for task in twins if task.status in OPEN), None)


def texts(tx: Transaction, task: Task) -> Texts:
    (row,) = tx.rows(_TEXTS, id=task.team, number=task.number)
    checks = [Check.model_validate(each) for each in row["checks"]]
    return Texts(row["description"], row["output"], checks, row["tests_may_change"])


def checks_of(team: Team, own: Texts) -> list[Check]:
    """Return all the checks that a task must pass: its own, and then the team's."""
    return [*own.checks, *team.checks]


def previews(
    tx: Transaction, team: Team, numbers: Collection[int], length: int
) -> dict[int, Texts]:
    """Return the first characters of these tasks' descriptions and outputs, by number."""
    starts = (func.substr(task_texts.c[name], 1, length) for name in ("description", "output"))
    chosen = (task_texts.c.team == team.id, task_texts.c.number.in_(numbers))
    rows: Any = tx.execute(select(task_texts.c.number, *starts).where(*chosen))
    return {number: Texts(description, output) for number, description, output in rows}
