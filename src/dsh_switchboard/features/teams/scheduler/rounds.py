"""One look at one team, in which the scheduler does all that is due."""

from dataclasses import dataclass, field

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.notices import outbox
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.scheduler import budget, dispatch, stalls
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.services.authority.approvals import Approval
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.store import Transaction

# A process on another machine dies, and an offer to a peer lapses, with no change in the store.
_RECHECK_MS = 15 * SECOND_MS
_RETRY_SPAWN_MS = 3 * SECOND_MS


@dataclass
class Round:
    """What is left to do outside the transaction."""

    team: Team
    seconds: float | None = None
    """Until the team needs another round, even if nothing changes."""
    question: Approval | None = None
    unstarted: list[Member] = field(default_factory=list)


def run(tx: Transaction, hub: Hub, team_id: str) -> Round:
    team, here = teams.get(tx, team_id), hub.process.id
    this = Round(team)
    if team.ended_at:
        return this
    question = budget.review(tx, team, hub.settings)
    snapshot = Snapshot(tx, team)
    dispatch.advance(snapshot)
    due = [stalls.report(snapshot, here), outbox.flush(tx, team)]
    if snapshot.host_of(snapshot.captain) == here:
        this.question = question
        this.unstarted = [m for m in snapshot.workers if m.reserved_by not in (None, here)]
    if team.open_count or question:
        due.append(tx.now + _RECHECK_MS)
    if any(member.reserved_by for member in snapshot.workers):
        due.append(tx.now + _RETRY_SPAWN_MS)
    this.seconds = min(((at - tx.now) / SECOND_MS for at in due if at), default=None)
    return this
