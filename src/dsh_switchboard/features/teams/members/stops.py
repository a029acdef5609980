"""The records of sessions that must stop working, and are not yet known to have stopped.

A stop is a row until it is over, so it survives a crash and any process can carry it out.
`dispatch.stopping` orders stops and carries them out.
"""

from dataclasses import dataclass

from sqlalchemy import select

from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members.records import Member
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import team_stops

# The wait doubles after each failed try, so the last one comes after about nine hours.
TRIES = 18
_FIRST_RETRY_MS = 250


@dataclass(frozen=True, kw_only=True)
class Stop:
    id: int
    team: str
    session: SessionId
    name: str
    """The name that the session has, or had, as a member."""
    task: int | None
    """The task that was taken from the session. Nobody else may start it until the stop is over."""
    notice: MessageId | None
    """The mail that tells the session to stop."""
    interrupts: bool
    """Whether a driver can interrupt the session. If not, it can only be told."""
    for_good: bool
    """Whether the session has left the team, and must never start again."""
    tries: int
    """The number of times that its driver has failed to interrupt it."""
    at: int
    """The time at which the stop was ordered."""
    place: int
    """The session's `Member.place`. A run gives that place to no other agent meanwhile."""

    @property
    def due_at(self) -> int:
        """The time of the next try."""
        # The waits so far add up to 1 + 2 + 4 + ... times the first.
        return self.at + _FIRST_RETRY_MS * ((1 << self.tries) - 1)


def add(
    tx: Transaction, member: Member, *, task: int | None, notice: MessageId | None, for_good: bool
) -> None:
    values = {
        "team": member.team,
        "session": member.session,
        "name": member.name,
        "task": task,
        "notice": notice,
        "interrupts": member.has_driver,
        "for_good": for_good and member.has_driver,
        "tries": 0,
        "at": tx.now,
        "place": member.place,
    }
    tx.execute(team_stops.insert(), values)
    tx.notify(teams.topic_of(member.team))


def of_team(tx: Transaction, team_id: str) -> list[Stop]:
    rows = tx.execute(select(team_stops).where(team_stops.c.team == team_id)).mappings()
    return [Stop(**row) for row in rows]


def teams_with_any(tx: Transaction) -> set[str]:
    return set(tx.execute(select(team_stops.c.team)).scalars())


def note_failed_try(tx: Transaction, stop: Stop) -> None:
    tx.execute(team_stops.update().where(team_stops.c.id == stop.id).values(tries=stop.tries + 1))


def remove(tx: Transaction, stop: Stop) -> bool:
    """Delete a stop that is over. Return False if another process has done so already."""
    if not tx.execute(team_stops.delete().where(team_stops.c.id == stop.id)).rowcount:
        return False
    tx.notify(teams.topic_of(stop.team))
    return True
