"""Which teams need the person, found without diagnosing each of hundreds."""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import OPEN, dependencies
from dsh_switchboard.features.teams.views import Trouble
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import tasks

Need = Literal["no-captain", "budget", "offline"]


@dataclass(frozen=True)
class Ranked:
    team: Team
    captain_name: str
    need: Need | None
    """What only the person can mend."""
    may_be_stuck: bool


def ranked(tx: Transaction) -> list[Ranked]:
    """The live teams: those in trouble, then those at work, each newest first."""
    live = teams.active(tx)[::-1]
    captains = roster.by_ids(tx, (team.captain for team in live))
    at_work = [team.id for team in live if team.open_count]
    budget_of = budgets.of_teams(tx, at_work)
    told = select(tasks.c.team).where(tasks.c.team.in_(at_work), tasks.c.status.in_(OPEN))
    stalled = set(tx.execute(told.where(tasks.c.told.is_not(None)).distinct()).scalars())

    def rank(team: Team) -> Ranked:
        captain = captains.get(team.captain)
        need: Need | None = None
        if captain and (captain.archived or captain.gone):
            need = "no-captain"
        elif team.open_count and budget_of[team.id].is_used_up:
            need = "budget"
        elif team.open_count and not (captain and captain.live):
            need = "offline"
        has_dead_end = team.counts.get("failed") or dependencies.cancelled_in_the_way(tx, team, 1)
        signs = (team.id in stalled, has_dead_end, team.outage_since, team.troubles)
        return Ranked(team, captain.name if captain else team.captain, need, any(signs))

    return sorted(
        map(rank, live), key=lambda each: (not each.may_be_stuck, not each.team.open_count)
    )


def troubles_left_out(tx: Transaction, team: Team, listed: list[Trouble]) -> int:
    """How many failed or cancelled tasks `views.troubles` had no room for."""
    cancelled = dependencies.cancelled_in_the_way(tx, team, team.task_count)
    return team.counts.get("failed", 0) + len(cancelled) - sum(not each.cause for each in listed)
