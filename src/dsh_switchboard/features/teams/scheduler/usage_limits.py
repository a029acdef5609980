"""Waiting until a subscription can be used again, or going on with another agent meanwhile.

A *usage limit* is a client's, and so holds for all of a team's members that it runs. They get no
work until it ends. Unlike an outage it has no count of retries, since it may last for a week.
"""

from dsh_switchboard.core.agents import TITLES, Agent
from dsh_switchboard.core.clock import DAY_MS, MINUTE_MS, SECOND_MS
from dsh_switchboard.core.ids import SWITCHBOARD
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import summons
from dsh_switchboard.features.teams.members import LIMITED, Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_members, outbox
from dsh_switchboard.features.teams.records import Team, UsageLimit
from dsh_switchboard.features.teams.scheduler import takeovers
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services import audit
from dsh_switchboard.store import Transaction

AFTER_RESET_MS = 5 * SECOND_MS
"""How long after a stated reset the work goes on, since the vendor's clock may be behind ours."""
FIRST_WAIT_MS = 5 * SECOND_MS
LONGEST_WAIT_MS = 10 * MINUTE_MS
"""With no stated reset, the wait doubles from `FIRST_WAIT_MS` up to this."""
# No subscription counts by more than the month, so a later reset is a mistake.
_LATEST_RESET_MS = 32 * DAY_MS


def note_turn(tx: Transaction, member: Member, event: TurnEnded, began_at: int) -> None:
    """Record a limit that a turn has met, or its end if a turn begun since then has succeeded."""
    if member.agent == "dsh":
        return
    team = teams.get(tx, member.team)
    known = team.usage_limits.get(member.agent)
    if event.outcome == "error" and event.error_code == "USAGE_LIMIT":
        member_transitions.mark_limited(tx, member)
        _note_limit(tx, team, member.agent, event.resets_at)
    elif known and event.outcome == "completed" and began_at >= known.met_at:
        teams.set_usage_limit(tx, team, member.agent, None)


def _note_limit(tx: Transaction, team: Team, agent: Agent, resets_at: int | None) -> None:
    known = team.usage_limits.get(agent)
    if known and not known.is_recent(tx.now):
        known = None
    since, waits = (known.since, known.waits) if known else (tx.now, 0)
    # A reset that has passed says nothing of when the limit ends.
    if resets_at and tx.now < resets_at < tx.now + _LATEST_RESET_MS:
        until, is_stated = resets_at + AFTER_RESET_MS, True
    elif known and known.until > tx.now:  # Several members meet one limit at about the same time.
        until, is_stated = known.until, known.is_stated
    else:
        wait = min(FIRST_WAIT_MS * 2**waits, LONGEST_WAIT_MS)
        until, is_stated = tx.now + wait, False
        waits += wait < LONGEST_WAIT_MS
    limit = UsageLimit(since=since, met_at=tx.now, until=until, is_stated=is_stated, waits=waits)
    teams.set_usage_limit(tx, team, agent, limit)
    if known is None:
        audit.record(tx, SWITCHBOARD, "outage", f"team {team.label}: {TITLES[agent]}'s usage limit")
        said = member_causes.limit_in_words(agent, limit, tx.now)
        outbox.mention(tx, team, f"{said}. Its members then go on by themselves.")


def _waiting(snapshot: Snapshot) -> list[Member]:
    return [each for each in snapshot.workers if member_causes.waits_for_limit(snapshot, each)]


def move_to_free_agents(snapshot: Snapshot) -> bool:
    """Give the work that waits for a limit to the first of its role's agents that has none.

    Return whether any was moved, which outdates the snapshot.
    """
    assert snapshot.run
    has_moved = False
    for member in _waiting(snapshot):
        route = snapshot.route_for(member.role, snapshot.task_of(member).number)
        if snapshot.limit_on(member.agent) and not snapshot.limit_on(route.agent):
            said = f"{TITLES[route.agent]} takes over from {TITLES[member.agent]}"
            takeovers.move(snapshot, member, route, said)
            has_moved = True
    return has_moved


def resume_those_due(snapshot: Snapshot) -> int | None:
    """Tell the members whose limit has ended to carry on, and return when the next limit ends."""
    tx = snapshot.tx
    for member in _waiting(snapshot):
        if member.turn == LIMITED and not snapshot.limit_on(member.agent):
            summons.send(snapshot, member, for_members.after_outage(snapshot, member))
            member_transitions.mark_restarted(tx, member, snapshot.host_of(member))
    return min((each.until for each in snapshot.team.limits_at(tx.now).values()), default=None)
