"""Retrying the turns that fail because the model provider is down.

All of a team's failed turns count as one *outage*, which the captain is told of once. When a turn
succeeds, the others of the same program are tried again at once. A client's crash is retried in the
same way, a few times. Its usage limit is no outage, and `usage_limits` deals with that.
"""

import re

from dsh_switchboard.core.clock import MINUTE_MS, SECOND_MS
from dsh_switchboard.core.ids import SWITCHBOARD
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import (
    member_causes,
)
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import (
    summons,
)
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_captains, for_members, outbox
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services import audit
from dsh_switchboard.services.mail import posting
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.store import Transaction

FIRST_RETRY_MS = 2 * SECOND_MS
LONGEST_RETRY_MS = 10 * MINUTE_MS
# The wait doubles between those two limits, so these retries last about nine hours, or a night.
RETRIES = 60
TELL_CAPTAIN_AFTER_MS = MINUTE_MS
CRASH_RETRIES = 5
"""The number of failed turns in a row after which a client's crash is no longer retried."""

# dsh gives these codes to a failure of the provider or the network, and not of the request.
_TEMPORARY_CODES = (
    "RATE_LIMIT",
    "SERVER",
    "TRANSPORT",
    "TIMEOUT",
    "QUOTA",
    "ACCOUNT_QUOTA",
    "STREAM_CLOSED",
    "EMPTY_RESPONSE",
    "MALFORMED_RESPONSE",
)
# The text of these errors may quote a status, but it does not decide what is done about them.
_NO_OUTAGE = ("USAGE_LIMIT", "CLIENT_UNUSABLE", "CLIENT_CRASHED")
# With these codes dsh says only that it does not know the cause, so the error's text decides.
_UNCLASSIFIED = ("PI_AI_ERROR", "UNKNOWN", None)
_TEMPORARY_HTTP_STATUSES = (402, 408, 409, 425, 429, 499, *range(500, 600))
# This finds the status in "503 ...", "HTTP_503", "API Error: 503" or "error (503)".
_HTTP_STATUS = re.compile(r"(?:^|^HTTP_|API Error: |error \()([45]\d\d)\b", re.IGNORECASE)
# An error in the middle of a reply has no status, and each provider words it in its own way.
_TEMPORARY_WORDS = re.compile(
    "|".join(
        (
            r"overload|busy|capacity|high (demand|load|traffic)|unavailable|throttl|exhausted",
            r"too many requests|(try|retry)( \w+){0,2} (again|later)|retry your request",
            r"internal.?(server.?)?(error|exception)|server.?(had an )?error|\bapi_error",
            r"upstream|provider returned|finish_reason: (error|network_error|insufficient)",
            r"ENOTFOUND|EAI_AGAIN|could not parse|\bin JSON\b|JSON input|not valid JSON|\b402\b",
            # These are Chinese for busy, overloaded, later, load and internal error.
            r"繁忙|过载|稍后|负载|内部错误",
        )
    ),
    re.IGNORECASE,
)


def may_be_temporary(event: TurnEnded) -> bool:
    """Return whether a failed turn could succeed later, with nothing changed."""
    if event.outcome != "error" or event.error_code in _NO_OUTAGE:
        return False
    code, text = event.error_code, event.error or ""
    if code in _TEMPORARY_CODES:
        return True
    if status := _HTTP_STATUS.search(code or "") or _HTTP_STATUS.search(text):
        return int(status[1]) in _TEMPORARY_HTTP_STATUSES
    return code in _UNCLASSIFIED and _TEMPORARY_WORDS.search(text) is not None


def note_turn(tx: Transaction, member: Member, event: TurnEnded) -> None:
    """Plan a retry if a turn's failure may be temporary, and otherwise clear the member's count."""
    team = teams.get(tx, member.team)
    # A captain's turn is retried only if its team's news started it. Any other is the person's.
    is_teams_turn = not member.is_captain or member.summons is not None
    is_early_crash = event.error_code == "CLIENT_CRASHED" and member.failures < CRASH_RETRIES
    if (may_be_temporary(event) or is_early_crash) and is_teams_turn:
        wait = min(FIRST_RETRY_MS * 2 ** min(member.failures, RETRIES), LONGEST_RETRY_MS)
        retry_at = tx.now + wait if member.failures < RETRIES else None
        member_transitions.note_failures(tx, member, member.failures + 1, retry_at)
        if team.outage_since is None:
            teams.begin_outage(tx, team)
            audit.record(tx, SWITCHBOARD, "outage", f"team {team.label}: {event.error}")
        return
    if member.failures:
        member_transitions.note_failures(tx, member, failures=0, retry_at=None)
    if member.is_captain and member.summons:  # The turn that the news started is over.
        member_transitions.note_summons(tx, member, None)
    if team.outage_since and event.outcome == "completed":
        # The provider is back, so the other failed turns are retried now. That says nothing of
        # another program's provider, but a member that has run out of retries has no other way on.
        for other in members.of_team(tx, team).values():
            may_succeed = other.agent == member.agent or other.retry_at is None
            if other.failures and other.turn == "error" and may_succeed:
                member_transitions.note_failures(tx, other, other.failures, retry_at=tx.now)


def retry_those_due(snapshot: Snapshot) -> int | None:
    """Retry the turns that are due, and return the time at which there is more to do."""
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
    tell_at = team.outage_since + TELL_CAPTAIN_AFTER_MS
    this_outage = f"outage:{team.outage_since}"
    if captain and tell_at <= tx.now and captain.told != this_outage:
        member_transitions.note_stall_reported(tx, captain, this_outage)
        outbox.add(tx, team, for_captains.outage(failing[0].error or ""), urgent=True)
    times = (tell_at, *(member.retry_at or 0 for member in failing))
    return min((at for at in times if at > tx.now), default=None)


def _retry(snapshot: Snapshot, member: Member) -> None:
    if member_causes.of(snapshot, member).code != "outage" or snapshot.limit_on(member.agent):
        return  # The member is held, offline or limited, or its next turn is already under way.
    member_transitions.note_failures(snapshot.tx, member, member.failures, retry_at=None)
    text = for_members.after_outage(snapshot, member)
    if member.is_captain:
        tx, topic = snapshot.tx, snapshot.team.topic
        caps = turn_caps.of(tx, member.session)
        posting.notify(tx, member.session, text, wakes=True, tag=topic, caps=caps)
    else:
        summons.send(snapshot, member, text)
