"""Sessions that are in no team, though their own conversation says that they are.

Such a session was removed, has handed its team over, or is a fork of a captain. It is recorded so
that it can be told what happened when it next calls a team's tool.
"""

from typing import Literal

from sqlalchemy import select

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import former_members

Why = Literal["removed", "handed-over", "forked"]


def add(tx: Transaction, team: Team, session_id: SessionId, why: Why) -> None:
    tx.upsert(former_members, {"session": session_id}, {"team": team.id, "why": why})


def forget(tx: Transaction, session_id: SessionId) -> None:
    tx.execute(former_members.delete().where(former_members.c.session == session_id))


def find(tx: Transaction, session_id: SessionId) -> tuple[Team, Why] | None:
    row = tx.execute(select(former_members).where(former_members.c.session == session_id)).first()
    return (teams.get(tx, row.team), row.why) if row else None


def refusal(tx: Transaction, session_id: SessionId) -> Refusal:
    """Return the refusal for a session that is in no team, and acts as if it were."""
    found = find(tx, session_id)
    team, why = found or (None, None)
    if team is None or team.ended_at:
        return Refusal("no-team", "You are in no team. team_create starts one.")
    if why == "removed":
        return Refusal("no-team", f"You are no longer in the team {team.label}.")
    if why == "handed-over":
        message = f"You no longer lead the team {team.label}: {team.captain} has taken over."
        return Refusal("not-captain", message)
    return Refusal(
        "no-team",
        f"You are a fork, and lead no team: {team.captain} still leads {team.label}. If the person "
        f'wants you to lead it, call team_take_over with team "{team.id}".',
    )
