"""Retrying the turns that a provider fails, and treating all of them as one outage."""

import re

from dsh_switchboard.core.clock import MINUTE_MS, SECOND_MS
from dsh_switchboard.core.ids import SWITCHBOARD
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.members.condition import condition
from dsh_switchboard.features.teams.notices import outbox, wording
from dsh_switchboard.features.teams.scheduler import dispatch
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services import audit
from dsh_switchboard.services.delivery import posting
from dsh_switchboard.store import Transaction

FIRST_RETRY_MS = 2 * SECOND_MS
LONGEST_RETRY_MS = 10 * MINUTE_MS
# With the waits above, this is about nine hours: a night.
RETRIES = 60
TELL_AFTER_MS = MINUTE_MS
_PASSING = ("RATE_LIMIT", "SERVER", "TRANSPORT", "TIMEOUT", "QUOTA", "ACCOUNT_QUOTA")


def _may_pass(event: TurnEnded) -> bool:
    """dsh has no code for a 402 unless its text speaks of a quota."""
    is_unpaid = re.search(r"\b402\b", event.error or "") is not None
    return event.outcome == "error" and (event.error_code in _PASSING or is_unpaid)


def note_turn(tx: Transaction, member: Member, event: TurnEnded) -> None:
    team = teams.get(tx, member.team)
    # A captain's turn is the person's to repeat, unless it was the team that started it.
    if _may_pass(event) and (member.kind != "captain" or member.summons):
        wait = min(FIRST_RETRY_MS * 2 ** min(member.failures, RETRIES), LONGEST_RETRY_MS)
        retry_at = tx.now + wait if member.failures < RETRIES else None
        member_transitions.note_failures(tx, member, member.failures + 1, retry_at)
        if team.outage_since is None:
            teams.begin_outage(tx, team)
            audit.record(tx, SWITCHBOARD, "outage", f"team {team.label}: {event.error}")
        return
    if member.failures:
        member_transitions.note_failures(tx, member, 0, None)
    if member.kind == "captain" and member.summons:
        member_transitions.summon(tx, member, None)
    if team.outage_since and event.outcome == "completed":
        for other in members.of_team(tx, team).values():
            if other.failures and other.turn == "error":
                member_transitions.note_failures(tx, other, other.failures, tx.now)


def review(snapshot: Snapshot) -> int | None:
    """Retry the turns that are due. Returns when the next thing is."""
    tx, team, captain = snapshot.tx, snapshot.team, snapshot.captain
    if team.outage_since is None:
        return None
    failing = [member for member in snapshot.members.values() if member.failures]
    if not failing:
        teams.end_outage(tx, team)
        return None
    for member in failing:
        if member.retry_at and member.retry_at <= tx.now:
            _retry(snapshot, member)
    tell_at, key = team.outage_since + TELL_AFTER_MS, f"outage:{team.outage_since}"
    if tell_at <= tx.now and captain.told != key:
        member_transitions.note_stall(tx, captain, key)
        outbox.add(tx, team, wording.outage(failing[0].error or ""), urgent=True)
    times = (tell_at, *(member.retry_at or 0 for member in failing))
    return min((at for at in times if at > tx.now), default=None)


def _retry(snapshot: Snapshot, member: Member) -> None:
    if condition(snapshot, member).code != "outage":
        return  # It is held, offline or already under way.
    member_transitions.note_failures(snapshot.tx, member, member.failures, None)
    text = wording.after_outage(snapshot, member)
    if member.kind == "captain":
        posting.notify(snapshot.tx, member.session, text, wakes=True, tag=snapshot.team.topic)
    else:
        dispatch.summon(snapshot, member, text)
