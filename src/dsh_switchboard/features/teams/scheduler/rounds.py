"""One look at one team, in which the scheduler does all that is due."""

from dataclasses import dataclass, field

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, budget
from dsh_switchboard.features.teams.members import Member, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import outbox
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.scheduler import outages, stalls, starts
from dsh_switchboard.services.approvals.approvals import Approval
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.store import Transaction

# A process on another machine dies, and an offer to a peer lapses, with no change in the store.
_RECHECK_MS = 15 * SECOND_MS
_RETRY_HOST_MS = 3 * SECOND_MS


@dataclass
class Round:
    """What is left to do outside the transaction."""

    team: Team
    seconds: float | None = None
    """Until the team needs another round, even if nothing changes."""
    has_stops: bool = False
    question: Approval | None = None
    unstarted: list[Member] = field(default_factory=list)


def run(tx: Transaction, hub: Hub, team_id: str) -> Round:
    team = teams.get(tx, team_id)
    stops.review(tx, team_id)
    this, snapshot = Round(team), Snapshot(tx, team)
    due: list[int | None] = []
    if snapshot.has_no_captain:
        _note_turns_lost_with_the_captain(snapshot)
    elif team.ended_at is None:
        due = _advance(snapshot, hub, this)
    this.has_stops = bool(stops.of_team(tx, team_id))
    if this.has_stops or this.unstarted:
        due.append(tx.now + _RETRY_HOST_MS)
    this.seconds = min(((at - tx.now) / SECOND_MS for at in due if at), default=None)
    return this


def _advance(snapshot: Snapshot, hub: Hub, this: Round) -> list[int | None]:
    """Returns the times at which something else comes due."""
    tx, team, here = snapshot.tx, snapshot.team, hub.process.id
    question = budget.review(tx, team, hub.settings)
    if snapshot.host_of(snapshot.captain) == here:
        starts.move_to_new_captain(snapshot)
        this.question = question
        this.unstarted = [m for m in snapshot.workers if m.reserved_by not in (None, here)]
    next_retry = outages.review(snapshot)
    assignments.advance(snapshot)
    recheck = tx.now + _RECHECK_MS if team.open_count or question else None
    next_stall = stalls.report(snapshot, here)
    return [next_retry, next_stall, outbox.flush(tx, team, snapshot.captain), recheck]


def _note_turns_lost_with_the_captain(snapshot: Snapshot) -> None:
    """Archiving a session ends its subagents' turns. They carry on under whoever leads next."""
    for member in snapshot.workers:
        if member.kind == "spawned" and member.turn in ("aborted", "blocked", "stopped"):
            member_transitions.mark_cut_off(snapshot.tx, member)
