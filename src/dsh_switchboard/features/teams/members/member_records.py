"""The teams and members tables."""

from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal

from sqlalchemy import ColumnElement, bindparam, select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId, ProcessId, SessionId
from dsh_switchboard.core.text import fold, shorten
from dsh_switchboard.services import usage
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import sessions
from dsh_switchboard.store.tables.teams import members, teams

CAPTAIN = "captain"
MEMBER_LIMIT = 16
ORPHANED = ProcessId("nobody")
"""Marks a reservation that the call which made it will not finish."""

_TEAM = select(teams).where(teams.c.id == bindparam("id"))
_MEMBERS = select(members).where(members.c.team == bindparam("id")).order_by(members.c.place)
_SEAT = select(members).where(members.c.session == bindparam("id"), members.c.serving)


@dataclass(kw_only=True)
class Team:
    id: str
    name: str
    goal: str
    captain: SessionId
    created_at: int
    ended_at: int | None = None
    next_task: int = 1
    counts: dict[str, int]
    """Tasks by status. Counting them would make each call dearer as the board grows."""
    budget: int | None = None
    budget_step: int | None = None
    approval: str | None = None
    """The request to raise the present budget."""
    imported: bool = False
    """It came from dsh-forge, and spends nothing until the person releases it."""

    @property
    def topic(self) -> str:
        return f"team:{self.id}"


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


def get(tx: Transaction, team_id: str) -> Team:
    return Team(**tx.execute(_TEAM, {"id": team_id}).mappings().one())


def exists(tx: Transaction, team_id: str) -> bool:
    return tx.execute(_TEAM, {"id": team_id}).first() is not None


def _where(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Team]:
    rows = tx.execute(select(teams).where(*conditions).order_by(teams.c.created_at, teams.c.id))
    return [Team(**row) for row in rows.mappings()]


def active(tx: Transaction) -> list[Team]:
    return _where(tx, teams.c.ended_at.is_(None))


def present_in(tx: Transaction, process: ProcessId, ended_after: int) -> list[Team]:
    """The teams of which this process holds the captain or a member."""
    held = select(sessions.c.id).where(sessions.c.holder == process)
    here = select(members.c.team).where(members.c.session.in_(held))
    recent = teams.c.ended_at.is_(None) | (teams.c.ended_at > ended_after)
    return _where(tx, teams.c.id.in_(here), recent)


def members_of(tx: Transaction, team: Team) -> dict[str, Member]:
    """By key, the captain first."""
    rows = tx.execute(_MEMBERS, {"id": team.id}).mappings()
    return {row["key"]: Member(**row) for row in rows}


def of_session(tx: Transaction, session_id: SessionId) -> Member | None:
    row = tx.execute(_SEAT, {"id": session_id}).mappings().first()
    return Member(**row) if row else None


def require(tx: Transaction, session_id: SessionId) -> tuple[Team, Member]:
    seat = of_session(tx, session_id)
    if seat is None:
        raise Refusal("no-team", "You are in no team. team_create starts one.")
    return get(tx, seat.team), seat


def led_by(tx: Transaction, session_id: SessionId) -> Team:
    team, seat = require(tx, session_id)
    if seat.kind != "captain":
        raise Refusal("not-captain", "Only the captain can do that. Ask it.")
    return team


def named(crew: dict[str, Member], name: str) -> Member:
    """By member id or session id. Never by a near miss, which is only suggested."""
    wanted = fold(name)
    for member in crew.values():
        if wanted in (member.key, member.session):
            return member
    by_role = [key for key, member in crew.items() if fold(member.role) == wanted]
    nearest = (by_role or get_close_matches(wanted[:100], crew, n=1, cutoff=0))[0]
    ids = [member.name for member in crew.values()]
    raise Refusal(
        "unknown-member",
        f"{shorten(name, 80)!r} is not in the team. Did you mean {crew[nearest].name}? "
        f"Its ids are {', '.join(ids)}.",
        allowed=ids,
        nearest=crew[nearest].name,
    )


def found(tx: Transaction, team: Team) -> None:
    tx.execute(teams.insert(), vars(team))
    captain = Member(
        team=team.id,
        key=CAPTAIN,
        name=CAPTAIN,
        session=team.captain,
        kind="captain",
        role=CAPTAIN,
        created_at=team.created_at,
        serving=team.ended_at is None,
    )
    add(tx, captain)


def add(tx: Transaction, member: Member) -> None:
    tx.execute(members.insert(), vars(member))
    tx.notify("teams", f"team:{member.team}", usage.TOPIC)


def _row_of(member: Member) -> tuple[ColumnElement[bool], ...]:
    return members.c.team == member.team, members.c.key == member.key


def remove(tx: Transaction, member: Member) -> None:
    tx.execute(members.delete().where(*_row_of(member)))
    tx.notify(f"team:{member.team}")


def change(tx: Transaction, /, member: Member, **values: object) -> None:
    tx.execute(members.update().where(*_row_of(member)), values)
    vars(member).update(values)
    tx.notify(f"team:{member.team}")


def change_team(tx: Transaction, team: Team, **values: object) -> None:
    tx.execute(teams.update().where(teams.c.id == team.id), values)
    vars(team).update(values)
    tx.notify(team.topic)


def disband(tx: Transaction, team: Team) -> None:
    tx.execute(members.update().where(members.c.team == team.id).values(serving=False))
    change_team(tx, team, ended_at=tx.now)
    tx.notify("teams", usage.TOPIC)


def forget_calls(tx: Transaction, process: ProcessId) -> None:
    """The sidecar is new, so the waits and spawns of the last one are over."""
    tx.execute(members.update().where(members.c.wait_host == process).values(wait_host=None))
    reserved = members.c.reserved_by == process
    tx.execute(members.update().where(reserved).values(reserved_by=ORPHANED))
    tx.notify("teams")
