"""A team's tasks, members and tokens as rows, for the tools and for the person alike."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import one_line, shorten
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.diagnosis import task_causes
from dsh_switchboard.features.teams.diagnosis.causes import HOLDER_STALLED, Cause, Code
from dsh_switchboard.features.teams.diagnosis.member_causes import condition
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks import Status, Task, dependencies
from dsh_switchboard.services.money import budgets

TASKS_SHOWN = 60
_PREVIEW = 24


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
    stalled: bool | None = None
    reviewer: str | None = None
    checks: list[dict[str, object]] | None = None
    history: list[dict[str, str]] | None = None
    """The latest failures and notes."""
    commit: str | None = None
    """What it put on the team's branch."""
    next_offset: int | None = None


class MemberRow(Receipt):
    id: str
    session_id: SessionId
    role: str
    status: Literal["running", "idle", "offline"]
    state: Code
    last_words: str | None
    last_words_at: int | None
    last_words_task: str | None
    tokens: dict[str, int]


class Tokens(Receipt):
    spent: int
    budget: int | None
    by_model: dict[str, int]


@dataclass(frozen=True)
class Trouble:
    """A task that has failed or is stuck, and is not merely waiting for one that is."""

    id: str
    title: str
    why: str
    waiting: int
    """How many pending tasks depend on it, however indirectly."""
    can_retry: bool
    cause: str = ""
    """Empty if it has failed or was cancelled."""

    @property
    def line(self) -> str:
        waiting = f" ({_('{count} wait on it', count=self.waiting)})" if self.waiting else ""
        return one_line(self.why, 300) + waiting


def _stuck(snapshot: Snapshot) -> list[tuple[Task, Cause]]:
    front = task_causes.at_the_front(snapshot) if snapshot.team.open_count else []
    return [
        (task, cause)
        for task in front
        if not (cause := task_causes.cause(snapshot, task)).is_moving
    ]


def troubles(snapshot: Snapshot) -> list[Trouble]:
    """Without those that the team's own state explains, such as an outage."""
    tx, team = snapshot.tx, snapshot.team
    dead = tasks.in_status(tx, team, ["failed"], TASKS_SHOWN)
    dead += dependencies.cancelled_in_the_way(tx, team, TASKS_SHOWN)
    stuck = [
        each for each in _stuck(snapshot) if each[1].code not in ("outage", "no-captain", "offline")
    ]
    waiting = dependencies.waiting_on(tx, team, [*dead, *(task for task, _cause in stuck)])
    reasons = tasks.previews(tx, team, [task.number for task in dead], 400) if dead else {}
    return [
        Trouble(
            task.id,
            task.title,
            (task.status == "failed" and reasons[task.number].output) or _(task.status),
            waiting[task.number],
            True,
        )
        for task in dead
    ] + [
        Trouble(
            task.id,
            task.title,
            cause.text,
            waiting[task.number],
            cause.code in HOLDER_STALLED and task.status in tasks.TAKEN,
            cause.code,
        )
        for task, cause in stuck
    ]


def most_telling(snapshot: Snapshot, most: int = TASKS_SHOWN) -> list[Task]:
    """Every task if they are few. Otherwise the stuck, failed and taken ones, then the next."""
    order: tuple[Status, ...] = ("failed", *tasks.TAKEN, "pending", "completed", "cancelled")
    stuck = [task for task, _cause in _stuck(snapshot)] if snapshot.team.task_count > most else []
    found = {
        task.number: task
        for task in (*stuck, *tasks.in_status(snapshot.tx, snapshot.team, order, most))
    }
    return sorted(list(found.values())[:most], key=lambda task: task.number)


def task_rows(snapshot: Snapshot, chosen: list[Task]) -> list[TaskRow]:
    tx, team, numbers = snapshot.tx, snapshot.team, [task.number for task in chosen]
    needs, previews = (
        dependencies.direct(tx, team, numbers),
        tasks.previews(tx, team, numbers, _PREVIEW + 1),
    )
    causes = task_causes.causes(snapshot, chosen, needs)

    def row(task: Task) -> TaskRow:
        texts = previews[task.number]
        made = TaskRow(
            id=task.id,
            title=task.title,
            description=shorten(texts.description, _PREVIEW),
            assignee=snapshot.name_of(task.assignee),
            dependencies=[f"t{number}" for number in needs[task.number]],
            status=task.status,
            output=texts.output and shorten(texts.output, _PREVIEW),
            created_at=task.created_at,
        )
        if cause := causes.get(task.number):
            made.cause, made.why = cause.code, one_line(cause.text, 400)
            if not cause.is_moving:
                made.stalled = True
        if task.reviewer:
            made.reviewer = snapshot.name_of(task.reviewer)
        return made

    return [row(task) for task in chosen]


def spending(snapshot: Snapshot) -> tuple[Tokens, list[MemberRow]]:
    uses, by_model = budgets.shares(snapshot.tx, snapshot.team.id), Counter[str]()
    by_member = {member.session: Counter[str]() for member in snapshot.workers}
    for use in uses:
        by_model[use.route] += use.tokens
        by_member.get(use.member, Counter())[use.route] += use.tokens

    def member_row(member: Member) -> MemberRow:
        session = snapshot.sessions.get(member.session)
        live = session is not None and session.live
        working = session is not None and snapshot.holds.is_working(session)
        return MemberRow(
            id=member.name,
            session_id=member.session,
            role=member.role,
            status="running" if working else "idle" if live else "offline",
            state=condition(snapshot, member).code,
            last_words=member.last_words and one_line(member.last_words, 200),
            last_words_at=member.last_words_at,
            last_words_task=f"t{member.last_words_task}" if member.last_words_task else None,
            tokens=by_member[member.session],
        )

    limit = budgets.of(snapshot.tx, snapshot.team.id).limit
    tokens = Tokens(spent=by_model.total(), budget=limit, by_model=by_model)
    return tokens, [member_row(member) for member in snapshot.workers]
