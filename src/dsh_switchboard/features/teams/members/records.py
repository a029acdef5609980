"""What a member of a team is, and the ways of finding one. `transitions` changes them."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Literal, Protocol, TypeVar

from sqlalchemy import bindparam, select, union_all

from dsh_switchboard.core.agents import Agent
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId, ProcessId, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, shorten
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import Actor
from dsh_switchboard.features.teams.members import former
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.host.agents import Rights
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables import teams as tables
from dsh_switchboard.store.tables.sessions import sessions
from dsh_switchboard.store.tables.teams import members, team_stops

CAPTAIN = "captain"
"""The key, name and role under which a team's captain is listed among its members."""
LIMIT = 16
"""The most members that a team may have, besides its captain."""
LEFT_TO_SCHEDULER = ProcessId("nobody")
"""The value of `Member.reserved_by` when no call is starting the member, so the scheduler must."""
LIMITED = "usage-limit"
"""The value of `Member.turn` after a turn that has ended at its client's usage limit."""

Duty = Literal["task", "review", "final-review", "plan"]
"""What a run hires an agent for: to do a task, review one, review the branch, or write a plan."""

_OF_TEAM = select(members).where(members.c.team == bindparam("id")).order_by(members.c.place)
_OF_SESSION = select(members).where(members.c.session == bindparam("id"), members.c.serving)
_SESSIONS_INVOLVED = union_all(
    select(members.c.session).where(members.c.team == bindparam("id")),
    select(team_stops.c.session).where(team_stops.c.team == bindparam("id")),
)
_LINKS_TO_PROCESS = union_all(
    select(sessions.c.id).where(
        sessions.c.id.in_(_SESSIONS_INVOLVED), sessions.c.holder == bindparam("process")
    ),
    select(tables.teams.c.id).where(
        tables.teams.c.id == bindparam("id"), tables.teams.c.process == bindparam("process")
    ),
).limit(1)


@dataclass(kw_only=True)
class Member:
    """A session's place in a team. The captain has one too."""

    team: str
    key: str
    """The name in lower case, by which tasks and other records refer to the member."""
    name: str
    session: SessionId
    kind: Literal["captain", "spawned", "enlisted"]
    role: str
    prompt: str = ""
    """The standing instructions that the member was given when it joined."""
    created_at: int
    place: int = 0
    """The member's number in the order of joining. The captain's is 0.

    A run's agent has the lowest number that was free, and with it the copy of an earlier agent.
    """
    serving: bool = True
    """Whether the team is still live. An ended team keeps its members' rows."""

    # These say how Switchboard starts a spawned member.
    reserved_by: ProcessId | None = None
    """The process that is to start the member's session. It is None once that has started."""
    rights: Rights | None = None
    """The member's model, preset and sandbox. They are None while they may still need approval."""
    parent: SessionId | None = None
    """The session whose subagent it is: the captain, or a former one. A top-level one has none."""
    history_of: SessionId | None = None
    """The session that it had under a former captain, whose conversation it carries on."""

    # These describe the member's present turn, or else its last.
    turn: str | None = None
    """`open` during a turn, and afterwards the turn's `TurnEnded.outcome`, such as `completed`.

    It is None before the first turn, and once a member that was cut off is told to carry on.
    """
    turn_at: int = 0
    """The time at which `turn` last changed."""
    turn_host: ProcessId | None = None
    """The process in which the turn ran. If the member is now in another, dsh has restarted."""
    error: str | None = None
    """The error with which the last turn ended, if any."""
    job: str | None = None
    """The labels of the background jobs that were running when the turn ended."""
    last_words: str | None = None
    """The text with which the member last ended a turn."""
    last_words_at: int | None = None
    last_words_task: int | None = None
    """The number of the task that the turn with those words was about."""
    failures: int = 0
    """The number of turns in a row that the model provider has failed."""
    retry_at: int | None = None
    """The time at which a turn that the provider failed is to be tried again."""
    summons: MessageId | None = None
    """The last mail that Switchboard sent in order to start a turn."""
    told: str | None = None
    """The `Cause.key` of the member's last stall that was reported, so that it is reported once."""

    # These describe a call of `team_wait` that the member is in.
    wait_host: ProcessId | None = None
    """The process that serves the call. It is None while the member is not waiting."""
    wait_until: int = 0
    wait_member: str | None = None
    """The key of the member whose mail is awaited, if the call named one."""
    wait_task: int | None = None
    """The number of the task whose end is awaited, if the call named one."""
    cycle: str | None = None
    """The names of members who wait for each other, if the call was refused as a deadlock."""

    # These describe an agent that a run has hired, which does one thing and is then dismissed.
    task: int | None = None
    """The number of the task that it was hired for."""
    duty: Duty | None = None
    question: str | None = None
    """What it has asked the person, for as long as it waits for the answer."""
    reminders: int = 0
    """The number of times that it has been told to go on, after a turn that ended too early."""
    waits_for_room: bool = False
    """Whether its task has been sent back, and it has yet to be told so."""

    @property
    def agent(self) -> Agent:
        """The program that runs the member. One that Switchboard did not start counts as dsh's."""
        return self.rights.route.agent if self.rights else "dsh"

    @property
    def is_captain(self) -> bool:
        return self.kind == "captain"

    @property
    def has_driver(self) -> bool:
        """Whether Switchboard starts the member, and so can also confine, interrupt and stop it."""
        return self.kind == "spawned"

    @property
    def is_guest(self) -> bool:
        """Whether the member is a session of the person's own, which can only be sent mail."""
        return self.kind == "enlisted"

    @property
    def actor(self) -> Actor:
        return Actor("captain" if self.is_captain else "member", self.name, self.session, self.key)


def new_session_id() -> SessionId:
    return SessionId(str(uuid.uuid4()))


def _member(row: Mapping[Any, Any]) -> Member:
    rights = Rights.model_validate(row["rights"]) if row["rights"] else None
    return Member(**{**row, "rights": rights})


def of_team(tx: Transaction, team: Team) -> dict[str, Member]:
    """Return a team's members by key, in the order of joining, which puts a captain first."""
    rows = tx.execute(_OF_TEAM, {"id": team.id}).mappings()
    return {row["key"]: _member(row) for row in rows}


def of_session(tx: Transaction, session_id: SessionId) -> Member | None:
    """Return a session's place in a live team, if it has one."""
    row = tx.execute(_OF_SESSION, {"id": session_id}).mappings().first()
    return _member(row) if row else None


def teams_by_session(tx: Transaction) -> dict[str, str]:
    """Return the team's id for each session that is in a live team."""
    rows = tx.execute(select(members.c.session, members.c.team).where(members.c.serving))
    return {row.session: row.team for row in rows}


def concerns_process(tx: Transaction, team_id: str, process: ProcessId) -> bool:
    """Return whether a process schedules a team, or has loaded a session that is or was in it."""
    return tx.execute(_LINKS_TO_PROCESS, {"id": team_id, "process": process}).first() is not None


def require(tx: Transaction, session_id: SessionId) -> tuple[Team, Member]:
    """Return a session's team and its place there, or refuse if it is in none."""
    member = of_session(tx, session_id)
    if member is None:
        raise former.refusal(tx, session_id)
    return teams.get(tx, member.team), member


def led_by(tx: Transaction, session_id: SessionId) -> tuple[Team, Member]:
    """Return the team that a session is the captain of, and its place there, or refuse."""
    team, member = require(tx, session_id)
    if not member.is_captain:
        raise Refusal("not-captain", "Only the captain can do that. Ask it.")
    return team, member


class Named(Protocol):
    """What `named` needs to know of a member, or of one that has yet to join."""

    @property
    def name(self) -> str: ...

    @property
    def role(self) -> str: ...

    @property
    def session(self) -> str | None: ...


N = TypeVar("N", bound=Named)


def named(among: Mapping[str, N], name: str) -> N:
    """Find a member by its name or its session's id, or refuse and suggest the nearest name.

    `among` has the members by key. The tools call a member's name its id.
    """
    wanted = fold(name)
    for key, member in among.items():
        if wanted in (key, member.session):
            return member
    if not among:
        raise Refusal("unknown-member", _("The team has no members."), allowed=[])
    by_role = [key for key, member in among.items() if fold(member.role) == wanted]
    # With a cutoff of 0 there is always a match, however poor.
    nearest = by_role[0] if by_role else get_close_matches(wanted[:100], among, n=1, cutoff=0)[0]
    is_captain_by_spelling = nearest == CAPTAIN and not by_role
    guess = "" if is_captain_by_spelling else _("Did you mean {name}? ", name=among[nearest].name)
    ids = [member.name for member in among.values()]
    raise Refusal(
        "unknown-member",
        _(
            "{name} is not in the team. {guess}Its ids are {ids}.",
            name=repr(shorten(name, 80)),
            guess=guess,
            ids=", ".join(ids),
        ),
        allowed=ids,
        nearest=among[nearest].name,
    )
