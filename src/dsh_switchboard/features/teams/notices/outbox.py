"""The news that waits for a team's captain, and when it is sent.

Each turn of a captain costs money. So news piles up until a line is urgent, and then all of it goes
out as one message. A team with no captain keeps no news: `alerts` tells the person what needs them.
"""

from sqlalchemy import func, select

from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_captains
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import OPEN
from dsh_switchboard.services.mail import posting
from dsh_switchboard.services.money import caps, turn_caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import tasks, team_news

BATCH_MS = 500
"""How long an urgent line waits, so that lines which come together wake the captain only once."""
_LINES_AT_MOST = 64


def add(tx: Transaction, team: Team, text: str, *, urgent: bool) -> None:
    """Keep a line of news for the captain. An urgent one soon wakes it with all that is kept."""
    if team.captain is None:
        return
    tx.execute(team_news.insert(), {"team": team.id, "text": text, "urgent": urgent, "at": tx.now})
    tx.notify(team.topic)


def mention(tx: Transaction, team: Team, text: str) -> None:
    """Send a line at once, without waking the captain. It reads that in its next turn."""
    if team.captain:
        digest = for_captains.digest(team, [text])
        posting.notify(tx, team.captain, digest, wakes=False, tag=team.topic)


def take(tx: Transaction, team: Team) -> list[str]:
    """Remove and return all the waiting lines, with the urgent ones first."""
    ours = team_news.c.team == team.id
    query = select(team_news.c.text).where(ours).order_by(team_news.c.urgent.desc(), team_news.c.id)
    lines = list(tx.execute(query.limit(_LINES_AT_MOST)).scalars())
    left_out = tx.execute(team_news.delete().where(ours)).rowcount - len(lines)
    if left_out:
        lines.append(f"And {left_out:,} more: see team_status.")
    return lines


def flush(tx: Transaction, team: Team, captain: Member) -> int | None:
    """Wake the captain with the news, if that is due. If it is due later, return the time."""
    oldest = select(func.min(team_news.c.at)).where(team_news.c.team == team.id, team_news.c.urgent)
    since: int | None = tx.execute(oldest).scalar()
    if since is None:
        return None
    if since + BATCH_MS > tx.now:
        return since + BATCH_MS
    text = for_captains.digest(team, take(tx, team))
    carried = _caps_of_news(tx, team, since)
    notice = posting.notify(tx, captain.session, text, wakes=True, tag=team.topic, caps=carried)
    member_transitions.note_summons(tx, captain, notice.id)
    return None


def _caps_of_news(tx: Transaction, team: Team, since: int) -> list[str] | None:
    """Return the caps that the captain's turn must count against, since capped tasks caused it.

    These are the caps of the tasks that have changed since just before the first urgent line, whose
    time is `since`. If none has, as with a stall, they are the caps that all open tasks share.
    """
    if not caps.everything(tx):
        return None
    task_caps = select(tasks.c.caps).where(tasks.c.team == team.id)
    of_changed = tx.execute(task_caps.where(tasks.c.changed_at >= since - BATCH_MS)).scalars().all()
    if of_changed:
        return turn_caps.union(*of_changed)
    of_open = tx.execute(task_caps.where(tasks.c.status.in_(OPEN))).scalars().all()
    if not of_open:
        return None
    return sorted(set.intersection(*(set(each or ()) for each in of_open)))
