"""What the captain hears: events pile up quietly, and go out together when one needs it."""

from sqlalchemy import func, select

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.features.teams.diagnosis import MOVING, Cause, Code, Snapshot
from dsh_switchboard.features.teams.members import member_records
from dsh_switchboard.features.teams.members.member_records import Team
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.tasks import task_records
from dsh_switchboard.features.teams.tasks.task_records import NOBODY, Task
from dsh_switchboard.services.delivery import posting
from dsh_switchboard.services.presence import processes
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import team_news

BATCH_MS = 500
# Most stalls end by themselves within moments: the person answers, or a job wakes the member.
GRACE_MS = 15 * SECOND_MS
_AT_ONCE: tuple[Code, ...] = ("turn-error", "unreachable", "deadlock", "captain")
_LINES_AT_MOST = 64
_UNASSIGNED_CONSIDERED = 16


def add(tx: Transaction, team: Team, text: str, *, urgent: bool) -> None:
    tx.execute(team_news.insert(), {"team": team.id, "text": text, "urgent": urgent, "at": tx.now})
    tx.notify(team.topic)


def take(tx: Transaction, team: Team) -> list[str]:
    """All that the captain has not heard, the urgent first. It is not told again."""
    ours = team_news.c.team == team.id
    query = select(team_news.c.text).where(ours).order_by(team_news.c.urgent.desc(), team_news.c.id)
    lines = list(tx.execute(query.limit(_LINES_AT_MOST)).scalars())
    if more := tx.execute(team_news.delete().where(ours)).rowcount - len(lines):
        lines.append(f"And {more:,} more: see team_status.")
    return lines


def flush(tx: Transaction, team: Team) -> int | None:
    """Wake the captain if urgent news has waited for company. Else returns when that is due."""
    oldest = select(func.min(team_news.c.at)).where(team_news.c.team == team.id, team_news.c.urgent)
    since: int | None = tx.execute(oldest).scalar()
    if since is None or since + BATCH_MS > tx.now:
        return since and since + BATCH_MS
    lines = [f"Team {wording.quoted(team.name, 64)}:", *(f"- {line}" for line in take(tx, team))]
    posting.notify(tx, team.captain, "\n".join(lines), wakes=True, tag=team.topic)
    return None


def is_stall(cause: Cause, now: int, awake_since: int) -> bool:
    """Time that the machine spent asleep is no part of the grace."""
    if cause.code in (*MOVING, "cut-off"):  # Dispatch mends a cut-off turn.
        return False
    return cause.code in _AT_ONCE or max(cause.since, awake_since) + GRACE_MS <= now


def _at_the_front(snapshot: Snapshot) -> list[Task]:
    """The open tasks on which all the others wait."""
    tx, team = snapshot.tx, snapshot.team
    tasks = list(snapshot.taken)
    if team.counts.get("pending"):
        for key in snapshot.members:
            tasks += task_records.ready_for(tx, team, key)
        tasks += task_records.ready_for(tx, team, NOBODY, _UNASSIGNED_CONSIDERED)
        tasks += task_records.ready_for_strangers(tx, team, snapshot.members)
    return tasks


def report_stalls(snapshot: Snapshot, process: ProcessId) -> None:
    tx, team = snapshot.tx, snapshot.team
    if team.imported or snapshot.holds.pauses.between(team.captain, None, None):
        return  # The captain is paused too, and by the resume this would be old news.
    tasks, awake_since = _at_the_front(snapshot), processes.awake_since(tx, process)
    for task in tasks:
        cause = snapshot.cause(task)
        if is_stall(cause, tx.now, awake_since) and task.told != cause.key:
            task_records.change(tx, team, task, told=cause.key)
            add(tx, team, f"{wording.label(task)} is not moving: {_said(cause)}", urgent=True)
    for member in snapshot.workers:
        cause = snapshot.condition(member)
        if cause.code == "turn-error" and member.told != cause.key:
            member_records.change(tx, member, told=cause.key)
            if not any(task.assignee == member.key for task in tasks):
                add(tx, team, _said(cause), urgent=True)


def _said(cause: Cause) -> str:
    return wording.quoted(cause.text, 400)
