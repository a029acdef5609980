"""Finding the teams that need the person, from cheap signs.

There may be hundreds of teams, so listings rank them here first, and diagnose only those they show.
"""

from dataclasses import dataclass
from typing import Literal

from sqlalchemy import select

from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import OPEN, dependencies
from dsh_switchboard.features.teams.views import Trouble
from dsh_switchboard.services.money import budgets
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import tasks

Need = Literal["no-captain", "budget", "offline"]
"""A team's captain is archived or deleted, its budget is used up, or its captain is offline."""


@dataclass(frozen=True)
class Ranked:
    """A live team, with the signs that it may need attention."""

    team: Team
    captain_name: str
    need: Need | None
    """The problem that only the person can solve, if the team has one."""
    may_be_stuck: bool
    """Whether it has a reported stall, a failed or blocking task, an outage or a failing job."""


def ranked(tx: Transaction) -> list[Ranked]:
    """Return the live teams: first those in trouble, then those at work, each newest first."""
    live = teams.active(tx)[::-1]
    captains = roster.by_ids(tx, (team.captain for team in live if team.captain))
    at_work = [team.id for team in live if team.open_count]
    budget_of = budgets.of_teams(tx, at_work)
    with_reported_stall = select(tasks.c.team).where(
        tasks.c.team.in_(at_work), tasks.c.status.in_(OPEN), tasks.c.told.is_not(None)
    )
    stalled = set(tx.execute(with_reported_stall.distinct()).scalars())
    alive = {process.id for process in processes.alive(tx)}

    def rank(team: Team) -> Ranked:
        captain = captains.get(team.captain) if team.captain else None
        need: Need | None = None
        if captain and (captain.archived or captain.gone):
            need = "no-captain"
        elif team.open_count and budget_of[team.id].is_used_up:
            need = "budget"
        elif team.open_count and team.captain and not (captain and captain.live):
            need = "offline"
        # A dead end is a task that has failed, or a cancelled one that others still depend on.
        has_dead_end = team.counts.get("failed") or dependencies.cancelled_in_the_way(tx, team, 1)
        failing_jobs = team.troubles
        has_lost_dsh = team.open_count and team.process and team.process not in alive
        has_outage = team.outage_since or team.limits_at(tx.now)
        signs = (team.id in stalled, has_dead_end, has_lost_dsh, has_outage, failing_jobs)
        captain_name = captain.name if captain else team.sender
        return Ranked(team, captain_name, need, may_be_stuck=any(signs))

    def urgency(each: Ranked) -> tuple[bool, bool]:
        return each.may_be_stuck, each.team.open_count > 0

    return sorted(map(rank, live), key=urgency, reverse=True)


def troubles_left_out(tx: Transaction, team: Team, listed: list[Trouble]) -> int:
    """Return how many failed or cancelled tasks `views.troubles` had no room for."""
    cancelled = dependencies.cancelled_in_the_way(tx, team, team.task_count)
    # A stuck task's trouble has a cause, and a failed or cancelled task's has none.
    dead_ends_listed = [each for each in listed if not each.cause]
    return team.counts.get("failed", 0) + len(cancelled) - len(dead_ends_listed)
