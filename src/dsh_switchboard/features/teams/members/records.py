"""Reading the members table."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from sqlalchemy import bindparam, select, union_all

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId, ProcessId, SessionId
from dsh_switchboard.core.text import fold, shorten
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.members import former
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.services.workspaces.commands import MEMBERS_PORTS
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import sessions
from dsh_switchboard.store.tables.teams import members, team_stops

CAPTAIN = "captain"
LIMIT = 16
ORPHANED = ProcessId("nobody")
"""Marks a reservation that the call which made it will not finish."""

_OF_TEAM = select(members).where(members.c.team == bindparam("id")).order_by(members.c.place)
_OF_SESSION = select(members).where(members.c.session == bindparam("id"), members.c.serving)
_INVOLVED = union_all(
    select(members.c.session).where(members.c.team == bindparam("id")),
    select(team_stops.c.session).where(team_stops.c.team == bindparam("id")),
)
_HELD_BY = (
    select(sessions.c.id)
    .where(sessions.c.id.in_(_INVOLVED), sessions.c.holder == bindparam("process"))
    .limit(1)
)


@dataclass(kw_only=True)
class Member:
    team: str
    key: str
    name: str
    session: SessionId
    kind: Literal["captain", "spawned", "enlisted"]
    role: str
    prompt: str = ""
    created_at: int
    place: int = 0
    serving: bool = True
    reserved_by: ProcessId | None = None
    """Set until it has been spawned."""
    rights: dict[str, Any] | None = None
    """Set once the person has allowed whatever needed it."""
    turn: str | None = None
    """`open` during a turn, then the turn's outcome."""
    turn_at: int = 0
    turn_host: ProcessId | None = None
    error: str | None = None
    last_words: str | None = None
    last_words_at: int | None = None
    last_words_task: int | None = None
    cycle: str | None = None
    """The circle that its last wait would have closed."""
    offer: int | None = None
    summons: MessageId | None = None
    """Our last message that should have started a turn."""
    told: str | None = None
    wait_host: ProcessId | None = None
    wait_until: int = 0
    wait_member: str | None = None
    wait_task: int | None = None
    parent: SessionId | None = None
    """The session whose subagent it is: the captain, or a former one."""
    history_of: SessionId | None = None
    """The session that it had under a former captain."""
    job: str | None = None
    """The background jobs that were running when its turn ended."""
    failures: int = 0
    """How many of its turns in a row the provider has failed."""
    retry_at: int | None = None
    ports: int | None = None
    """In an isolated team, the first of the ports that are its own."""
    copy_at: str | None = None
    """The commit at which its copy stands, ready for a task. None once it has been given one."""
    wants_copy: bool = False
    """A task waits for its copy to be made ready."""

    @property
    def actor(self) -> Actor:
        kind: Literal["captain", "member"] = "captain" if self.kind == "captain" else "member"
        return Actor(kind, self.name, self.session, self.key)


def of_team(tx: Transaction, team: Team) -> dict[str, Member]:
    """By key, the captain first."""
    rows = tx.execute(_OF_TEAM, {"id": team.id}).mappings()
    return {row["key"]: Member(**row) for row in rows}


def of_session(tx: Transaction, session_id: SessionId) -> Member | None:
    row = tx.execute(_OF_SESSION, {"id": session_id}).mappings().first()
    return Member(**row) if row else None


def teams_by_session(tx: Transaction) -> dict[str, str]:
    rows = tx.execute(select(members.c.session, members.c.team).where(members.c.serving))
    return {row.session: row.team for row in rows}


def free_ports(tx: Transaction) -> int | None:
    """The first of a range that no member of any team has."""
    taken = set(tx.execute(select(members.c.ports).where(members.c.serving)).scalars())
    return next((first for first in MEMBERS_PORTS if first not in taken), None)


def is_any_held_by(tx: Transaction, team_id: str, process: ProcessId) -> bool:
    """Whether the process holds the team's captain, a member, or a session that must stop."""
    return tx.execute(_HELD_BY, {"id": team_id, "process": process}).first() is not None


def require(tx: Transaction, session_id: SessionId) -> tuple[Team, Member]:
    member = of_session(tx, session_id)
    if member is None:
        raise former.refusal(tx, session_id)
    return teams.get(tx, member.team), member


def led_by(tx: Transaction, session_id: SessionId) -> tuple[Team, Member]:
    team, member = require(tx, session_id)
    if member.kind != "captain":
        raise Refusal("not-captain", "Only the captain can do that. Ask it.")
    return team, member


def named(among: dict[str, Member], name: str) -> Member:
    """By member id or session id. Never by a near miss, which is only suggested."""
    wanted = fold(name)
    for member in among.values():
        if wanted in (member.key, member.session):
            return member
    by_role = [key for key, member in among.items() if fold(member.role) == wanted]
    nearest = (by_role or get_close_matches(wanted[:100], among, n=1, cutoff=0))[0]
    guess = f"Did you mean {among[nearest].name}? " if by_role or nearest != CAPTAIN else ""
    ids = [member.name for member in among.values()]
    raise Refusal(
        "unknown-member",
        f"{shorten(name, 80)!r} is not in the team. {guess}Its ids are {', '.join(ids)}.",
        allowed=ids,
        nearest=among[nearest].name,
    )
