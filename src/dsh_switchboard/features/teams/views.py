"""A team's tasks, members and tokens as rows, for the tools and for the person alike."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import NANOS_PER_DOLLAR, dollars, usd
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import one_line, shorten
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.diagnosis import (
    member_causes,
    task_causes,
    task_states,
)
from dsh_switchboard.features.teams.diagnosis.causes import Cause, Code
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks import (
    Status,
    Task,
    dependencies,
)
from dsh_switchboard.services.money import budgets

TASKS_SHOWN = 60
_PREVIEW_CHARACTERS = 24
# These causes hold up a whole team, so the team's state reports them once for all its tasks.
_OF_WHOLE_TEAM: tuple[Code, ...] = ("outage", "no-captain", "offline")


class TaskRow(Receipt):
    id: str
    title: str
    description: str
    assignee: str | None
    dependencies: list[str]
    status: Status
    output: str | None
    created_at: int
    cause: Code | None = None
    why: str | None = None
    """The cause in words."""
    stalled: bool | None = None
    reviewer: str | None = None
    checks: list[dict[str, object]] | None = None
    history: list[dict[str, str]] | None = None
    """The task's latest failures and notes."""
    commit: str | None = None
    """The commit with which the task is on the team's branch."""
    next_offset: int | None = None
    """The offset with which to ask for the rest of a description and output that did not fit."""


class MemberRow(Receipt):
    id: str
    session_id: SessionId
    role: str
    status: Literal["running", "idle", "offline"]
    """Whether the member's session is in a turn, is loaded and at rest, or is not loaded."""
    state: Code
    """The code of the member's cause, which says why its work is or is not moving."""
    last_words: str | None
    """The text with which the member last ended a turn."""
    last_words_at: int | None
    last_words_task: str | None
    tokens: dict[str, int]
    """The tokens that the member has spent, by route."""


class Tokens(Receipt):
    spent: int
    budget: int | None
    """The budget, if it is in tokens."""
    by_model: dict[str, int]
    budget_usd: float | None = None
    """The budget, if it is in dollars."""
    spent_usd: float | None = None
    """What has been spent of a budget in dollars."""

    @property
    def in_words(self) -> str:
        """The spending against any budget, such as "$0.23 of $2.00"."""
        if self.budget_usd:
            amounts = (self.spent_usd or 0, self.budget_usd)
            spent, budget = (dollars(each * NANOS_PER_DOLLAR) for each in amounts)
            return _("{spent} of {budget}", spent=spent, budget=budget)
        if self.budget:
            return _(
                "{spent} of {budget} tokens", spent=f"{self.spent:,}", budget=f"{self.budget:,}"
            )
        return _("{count} tokens", count=f"{self.spent:,}")


@dataclass(frozen=True)
class Trouble:
    """A task that holds the team up: it has failed, is stuck, or was cancelled though needed."""

    id: str
    title: str
    why: str
    waiting: int
    """The number of pending tasks that depend on it, however indirectly."""
    can_retry: bool
    cause: str = ""
    """The code of its cause. It is empty for a task that has failed or was cancelled."""

    @property
    def line(self) -> str:
        waiting = f" ({_('{count} wait on it', count=self.waiting)})" if self.waiting else ""
        return one_line(self.why, 300) + waiting


def _stuck(snapshot: Snapshot) -> list[tuple[Task, Cause]]:
    """Return the tasks that are held or next in line and are not moving, with their causes."""
    front = task_causes.at_the_front(snapshot) if snapshot.team.open_count else []
    causes = [(task, task_causes.of(snapshot, task)) for task in front]
    return [(task, cause) for task, cause in causes if not cause.is_moving]


def troubles(snapshot: Snapshot) -> list[Trouble]:
    """Return a team's troubles, but for those that its own state explains, such as an outage."""
    tx, team = snapshot.tx, snapshot.team
    dead_ends = tasks.in_status(tx, team, ["failed"], TASKS_SHOWN)
    dead_ends += dependencies.cancelled_in_the_way(tx, team, TASKS_SHOWN)
    stuck = [(task, cause) for task, cause in _stuck(snapshot) if cause.code not in _OF_WHOLE_TEAM]
    waiting = dependencies.waiting_on(tx, team, [*dead_ends, *(task for task, _cause in stuck)])
    texts = tasks.previews(tx, team, [task.number for task in dead_ends], 400) if dead_ends else {}
    found = []
    for task in dead_ends:
        reason = texts[task.number].output if task.status == "failed" else None
        why = reason or _(task.status)
        found.append(Trouble(task.id, task.title, why, waiting[task.number], can_retry=True))
    for task, cause in stuck:
        can_retry = task_states.can_retry(task, cause)
        found.append(
            Trouble(task.id, task.title, cause.text, waiting[task.number], can_retry, cause.code)
        )
    return found


def most_telling(snapshot: Snapshot, most: int = TASKS_SHOWN) -> list[Task]:
    """Choose the tasks to list: all if they are few, else the stuck, failed and held ones first."""
    order: tuple[Status, ...] = ("failed", *tasks.TAKEN, "pending", "completed", "cancelled")
    stuck = [task for task, _cause in _stuck(snapshot)] if snapshot.team.task_count > most else []
    by_priority = [*stuck, *tasks.in_status(snapshot.tx, snapshot.team, order, most)]
    without_repeats = {task.number: task for task in by_priority}
    chosen = list(without_repeats.values())[:most]
    return sorted(chosen, key=lambda task: task.number)


def task_rows(snapshot: Snapshot, chosen: list[Task]) -> list[TaskRow]:
    tx, team = snapshot.tx, snapshot.team
    numbers = [task.number for task in chosen]
    needs = dependencies.direct(tx, team, numbers)
    # The extra character lets `shorten` see that a text goes on, and mark the cut.
    previews = tasks.previews(tx, team, numbers, _PREVIEW_CHARACTERS + 1)
    causes = task_causes.of_each(snapshot, chosen, needs)

    def row(task: Task) -> TaskRow:
        texts = previews[task.number]
        listed = TaskRow(
            id=task.id,
            title=task.title,
            description=shorten(texts.description, _PREVIEW_CHARACTERS),
            assignee=snapshot.name_of(task.assignee),
            dependencies=[f"t{number}" for number in needs[task.number]],
            status=task.status,
            output=shorten(texts.output, _PREVIEW_CHARACTERS) if texts.output else texts.output,
            created_at=task.created_at,
        )
        if cause := causes.get(task.number):
            listed.cause, listed.why = cause.code, one_line(cause.text, 400)
            if not cause.is_moving:
                listed.stalled = True
        if task.reviewer:
            listed.reviewer = snapshot.name_of(task.reviewer)
        return listed

    return [row(task) for task in chosen]


def _status_of(snapshot: Snapshot, member: Member) -> Literal["running", "idle", "offline"]:
    session = snapshot.sessions.get(member.session)
    if session and snapshot.holds.is_working(session):
        return "running"
    return "idle" if session and session.live else "offline"


def spending(snapshot: Snapshot) -> tuple[Tokens, list[MemberRow]]:
    """Return the tokens that count against a team's budget, and a row for each member."""
    by_model = Counter[str]()
    by_member = {member.session: Counter[str]() for member in snapshot.workers}
    for share in budgets.shares(snapshot.tx, snapshot.team.id):
        by_model[share.route] += share.tokens
        if share.member in by_member:  # A member that was removed counts only in the total.
            by_member[share.member][share.route] += share.tokens

    def member_row(member: Member) -> MemberRow:
        return MemberRow(
            id=member.name,
            session_id=member.session,
            role=member.role,
            status=_status_of(snapshot, member),
            state=member_causes.of(snapshot, member).code,
            last_words=one_line(member.last_words, 200) if member.last_words else None,
            last_words_at=member.last_words_at,
            last_words_task=f"t{member.last_words_task}" if member.last_words_task else None,
            tokens=by_member[member.session],
        )

    budget = budgets.of(snapshot.tx, snapshot.team.id)
    tokens = Tokens(spent=by_model.total(), budget=None, by_model=by_model)
    if budget.unit == "usd":
        tokens.budget_usd, tokens.spent_usd = usd(budget.limit or 0), usd(budget.spent)
    else:
        tokens.budget = budget.limit
    return tokens, [member_row(member) for member in snapshot.workers]
