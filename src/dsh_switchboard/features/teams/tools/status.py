"""A team at a glance, with the cause of each open task."""

from collections import Counter
from typing import Annotated, Literal

from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import PAGE_LIMIT, Receipt, leading, page_of, size_of
from dsh_switchboard.core.text import one_line, shorten
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.teams.diagnosis import Code, Snapshot
from dsh_switchboard.features.teams.members import member_records
from dsh_switchboard.features.teams.members.member_records import Member
from dsh_switchboard.features.teams.tasks import task_records
from dsh_switchboard.features.teams.tasks.task_records import Status, Task
from dsh_switchboard.services import usage
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.hub import Call
from dsh_switchboard.store import Transaction

TASKS_SHOWN = 60
_PREVIEW = 24
_INBOX_SHOWN = 5


class Row(Receipt):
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
    checks: list[dict[str, object]] | None = None
    next_offset: int | None = None


class MemberRow(Receipt):
    id: str
    session_id: SessionId
    role: str
    status: Literal["running", "idle", "offline"]
    state: Code
    last_words: str | None
    tokens: dict[str, int]


class Tokens(Receipt):
    spent: int
    budget: int | None
    by_model: dict[str, int]


class TeamStatus(Receipt):
    in_team: bool
    note: str | None = None
    team_id: str | None = None
    name: str | None = None
    goal: str | None = None
    captain: SessionId | None = None
    you_are_captain: bool | None = None
    counts: dict[str, int] | None = None
    tokens: Tokens | None = None
    members: list[MemberRow] | None = None
    tasks: list[Row] | None = None
    inbox: list[dict[str, object]] | None = None


def most_telling(snapshot: Snapshot, most: int = TASKS_SHOWN) -> list[Task]:
    """Every task if they are few; otherwise those in hand or failed, then those to come."""
    order: tuple[Status, ...] = (*task_records.TAKEN, "failed", "pending", "completed", "cancelled")
    found = task_records.in_status(snapshot.tx, snapshot.team, order, most)
    return sorted(found, key=lambda task: task.number)


def rows(snapshot: Snapshot, tasks: list[Task]) -> list[Row]:
    tx, team, numbers = snapshot.tx, snapshot.team, [task.number for task in tasks]
    needs, previews = (
        task_records.needs(tx, team, numbers),
        task_records.previews(tx, team, numbers, _PREVIEW + 1),
    )
    causes = snapshot.causes(tasks, needs)

    def row(task: Task) -> Row:
        texts = previews[task.number]
        made = Row(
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
        return made

    return [row(task) for task in tasks]


def spending(snapshot: Snapshot) -> tuple[Tokens, list[MemberRow]]:
    uses, by_model = usage.uses(snapshot.tx, snapshot.team.id), Counter[str]()
    by_member = {member.session: Counter[str]() for member in snapshot.workers}
    for use in uses:
        by_model[use.route] += use.tokens
        by_member.get(use.member, Counter())[use.route] += use.tokens

    def seat(member: Member) -> MemberRow:
        session = snapshot.sessions.get(member.session)
        live = session is not None and session.live
        working = session is not None and snapshot.holds.is_working(session)
        return MemberRow(
            id=member.name,
            session_id=member.session,
            role=member.role,
            status="running" if working else "idle" if live else "offline",
            state=snapshot.condition(member).code,
            last_words=member.last_words and one_line(member.last_words, 200),
            tokens=by_member[member.session],
        )

    tokens = Tokens(spent=by_model.total(), budget=snapshot.team.budget, by_model=by_model)
    return tokens, [seat(member) for member in snapshot.workers]


class Which(Arguments):
    task_id: Name | None = Field(None, description="Show this task whole.")
    offset: Annotated[int, clamped(0, 10**9)] = 0


@tool(EVERYONE, concurrent=True, chatter=True)
async def team_status(call: Call, args: Which) -> TeamStatus:
    """Show your team: members, tokens, tasks, and why each open task waits."""

    def look(tx: Transaction) -> TeamStatus:
        me = member_records.of_session(tx, call.session_id)
        if me is None:
            return TeamStatus(in_team=False, note="You are in no team. team_create starts one.")
        snapshot = Snapshot(tx, member_records.get(tx, me.team))
        team = snapshot.team
        status = TeamStatus(
            in_team=True,
            team_id=team.id,
            name=team.name,
            captain=team.captain,
            you_are_captain=me.kind == "captain",
        )
        if args.task_id:
            status.tasks = [_whole(snapshot, task_records.get(tx, team, args.task_id), args.offset)]
            return status
        status.goal, status.counts = shorten(team.goal, 300), team.counts
        status.tokens, status.members = spending(snapshot)
        status.inbox = _inbox(snapshot, me)
        page = task_records.after(tx, team, args.offset, TASKS_SHOWN) if args.offset else None
        tasks = most_telling(snapshot) if page is None else page
        status.tasks = page_of(rows(snapshot, tasks), PAGE_LIMIT - size_of(status))
        status.note = "Texts are cut: taskId shows one task whole."
        if len(status.tasks) < sum(team.counts.values()):
            status.note += " Not all tasks are listed: offset n lists those after tn."
        return status

    return await call.store.read(look)


def _whole(snapshot: Snapshot, task: Task, offset: int) -> Row:
    """From `offset` in the description followed by the output, as far as one result holds."""
    (row,), texts = rows(snapshot, [task]), task_records.texts(snapshot.tx, task)
    row.checks = texts.checks
    both = texts.description + (texts.output or "")
    part = leading(both[offset:], PAGE_LIMIT - size_of(row))
    split = max(len(texts.description) - offset, 0)
    row.description, row.output = part[:split], texts.output and part[split:]
    if offset + len(part) < len(both):
        row.next_offset = offset + len(part)
    return row


def _inbox(snapshot: Snapshot, me: Member) -> list[dict[str, object]]:
    """Shown, not taken. Mail that a pause holds is not shown."""
    tx, session = snapshot.tx, snapshot.sessions.get(me.session)
    unread = [*queue.handed_over(tx, me.session), *queue.in_line(tx, me.session, _INBOX_SHOWN)]
    return [
        {
            "id": each.id,
            "from": each.sender,
            "text": one_line(each.body[:1000], 200),
            "ts": each.created_at,
        }
        for each in unread[:_INBOX_SHOWN]
        if each.status != "pending"
        or not snapshot.holds.pauses.between(each.sender, session, each.domain)
    ]
