"""A round: one look at one team, in which the scheduler does all that is due in the store."""

from dataclasses import dataclass, field

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, budget, stopping
from dsh_switchboard.features.teams.members import Member, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import outbox
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.run_rules import final_review, staffing
from dsh_switchboard.features.teams.scheduler import (
    first_turns,
    outages,
    red_starts,
    retries,
    stalls,
    starts,
    usage_limits,
)
from dsh_switchboard.services.approvals.approvals import Approval
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.store import Transaction

# A team with work gets a round this often, since some things happen with no change in the store:
# a process on another machine dies, or an offer lapses.
_RECHECK_MS = 15 * SECOND_MS
# A stop or a start that dsh has not carried out is tried again after this long.
_RETRY_HOST_MS = 3 * SECOND_MS


@dataclass
class Round:
    """What a round has left for its caller to do outside the transaction."""

    team: Team
    has_stops: bool = False
    """Whether any session has yet to be stopped."""
    budget_request: Approval | None = None
    """A request to raise the budget, which is to be shown to the person in the captain's chat."""
    unstarted: list[Member] = field(default_factory=list)
    """The reserved members that no call in this process is starting."""
    seconds: float | None = None
    """The time until the team needs another round, even if nothing changes."""


def run(tx: Transaction, hub: Hub, team_id: str) -> Round:
    team = teams.get(tx, team_id)
    stopping.finish_those_over(tx, team_id)
    snapshot = Snapshot(tx, team)
    left_to_do = Round(team)
    due_times: list[int] = []
    if snapshot.has_lost_captain:
        _note_turns_lost_with_the_captain(snapshot)
    elif team.ended_at is None:
        due_times = _advance(snapshot, hub, left_to_do)
    left_to_do.has_stops = bool(stops.of_team(tx, team_id))
    if left_to_do.has_stops or left_to_do.unstarted:
        due_times.append(tx.now + _RETRY_HOST_MS)
    if due_times:
        left_to_do.seconds = (min(due_times) - tx.now) / SECOND_MS
    return left_to_do


def _advance(snapshot: Snapshot, hub: Hub, left_to_do: Round) -> list[int]:
    """Do what is due in a live team, and return the times at which more will be."""
    tx, team, here = snapshot.tx, snapshot.team, hub.process.id
    budget_request = budget.raise_or_ask(tx, team, hub.settings)
    next_step_of_start = red_starts.advance(snapshot)
    if snapshot.scheduling_process == here:
        starts.move_to_new_captain(snapshot)
        if snapshot.run and not snapshot.run.problem:
            final_review.begin_if_due(snapshot)
            if retries.begin_those_with_room(snapshot):
                snapshot = Snapshot(tx, team)
            if staffing.adjust(snapshot):
                snapshot = Snapshot(tx, team)
            if usage_limits.move_to_free_agents(snapshot):
                snapshot = Snapshot(tx, team)
        left_to_do.budget_request = budget_request
        # A member that this process has reserved is being started by the call that added it.
        # A run's agent spends nothing before it has its task, so it need not wait for the start.
        if snapshot.run or snapshot.has_begun:
            left_to_do.unstarted = [
                member for member in snapshot.workers if member.reserved_by not in (None, here)
            ]
    due_times = [next_step_of_start, outages.retry_those_due(snapshot)]
    due_times.append(usage_limits.resume_those_due(snapshot))
    assignments.hand_out(snapshot)
    first_turns.start_those_passed_over(snapshot)
    due_times.append(stalls.report(snapshot, here))
    if snapshot.captain:
        due_times.append(outbox.flush(tx, team, snapshot.captain))
    if team.open_count or budget_request:
        due_times.append(tx.now + _RECHECK_MS)
    return [at for at in due_times if at]


def _note_turns_lost_with_the_captain(snapshot: Snapshot) -> None:
    """Mark as cut off the turns that ended early because the captain was archived.

    Those members are the captain's subagents. They are told to carry on once it is restored, or
    once another session takes over.
    """
    for member in snapshot.workers:
        if member.parent and member.turn in ("aborted", "blocked", "stopped"):
            member_transitions.mark_cut_off(snapshot.tx, member)
