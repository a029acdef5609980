"""What the captain hears: events pile up quietly, and go out together when one needs it."""

from sqlalchemy import func, select

from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks.records import OPEN
from dsh_switchboard.services.mail import posting
from dsh_switchboard.services.money import caps, turn_caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import tasks, team_news

BATCH_MS = 500
_LINES_AT_MOST = 64


def add(tx: Transaction, team: Team, text: str, *, urgent: bool) -> None:
    tx.execute(team_news.insert(), {"team": team.id, "text": text, "urgent": urgent, "at": tx.now})
    tx.notify(team.topic)


def mention(tx: Transaction, team: Team, text: str) -> None:
    """For the captain's next turn, whatever starts that."""
    posting.notify(tx, team.captain, wording.digest(team, [text]), wakes=False, tag=team.topic)


def take(tx: Transaction, team: Team) -> list[str]:
    """All that the captain has not heard, the urgent first. It is not told again."""
    ours = team_news.c.team == team.id
    query = select(team_news.c.text).where(ours).order_by(team_news.c.urgent.desc(), team_news.c.id)
    lines = list(tx.execute(query.limit(_LINES_AT_MOST)).scalars())
    if more := tx.execute(team_news.delete().where(ours)).rowcount - len(lines):
        lines.append(f"And {more:,} more: see team_status.")
    return lines


def _caps_of_news(tx: Transaction, team: Team, since: int) -> list[str] | None:
    """The caps of the tasks that have just changed, or else those that all open tasks share."""
    if not caps.everything(tx):
        return None
    ours = select(tasks.c.caps).where(tasks.c.team == team.id)
    if changed := tx.execute(ours.where(tasks.c.changed_at >= since - BATCH_MS)).scalars().all():
        return turn_caps.union(*changed)
    of_open = [
        set(each or ()) for each in tx.execute(ours.where(tasks.c.status.in_(OPEN))).scalars()
    ]
    return sorted(set.intersection(*of_open)) if of_open else None


def flush(tx: Transaction, team: Team, captain: Member) -> int | None:
    """Wake the captain if urgent news has waited for company. Else returns when that is due."""
    oldest = select(func.min(team_news.c.at)).where(team_news.c.team == team.id, team_news.c.urgent)
    since: int | None = tx.execute(oldest).scalar()
    if since is None or since + BATCH_MS > tx.now:
        return since and since + BATCH_MS
    text = wording.digest(team, take(tx, team))
    carried = _caps_of_news(tx, team, since)
    notice = posting.notify(tx, team.captain, text, wakes=True, tag=team.topic, caps=carried)
    member_transitions.summon(tx, captain, notice.id)
    return None
