"""Telling a captain that its team's checks fail on the starting commit, before any member starts.

The tasks may be meant to mend that, so the team begins once the captain has had its say.
"""

import anyio

from dsh_switchboard.core.clock import MINUTE_MS, SECOND_MS
from dsh_switchboard.features.teams import start_checks
from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_captains
from dsh_switchboard.features.teams.records import Team, topic_of
from dsh_switchboard.features.teams.start_checks import StartCheck
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import posting
from dsh_switchboard.store import Transaction

WAIT_MS = 20 * SECOND_MS
"""How long the call that forms a team waits for the checks. An MCP client's call soon times out."""
PATIENCE_MS = 2 * MINUTE_MS
"""How long a captain that goes on working, or does not report its turns, has to decide."""


async def wait_for_result(hub: Hub, team_id: str) -> StartCheck:
    """Wait until the start has been checked, or until the call may wait no longer."""

    def look(tx: Transaction) -> tuple[StartCheck, float]:
        check = start_checks.of(tx, team_id)
        return check, (check.awaited_until - tx.now) / SECOND_MS

    with hub.store.feed.subscribe(topic_of(team_id)) as changes:
        check, seconds = await hub.store.read(look)
        with anyio.move_on_after(max(seconds, 0)):
            while check.state == "due":
                await changes.wait(None)
                check, _seconds = await hub.store.read(look)
    return check


def note_for_receipt(tx: Transaction, team: Team) -> str | None:
    """Return what the captain must be told as its team is formed, unless the work can begin."""
    check = start_checks.of(tx, team.id)
    if check.state == "due":
        return for_captains.START_UNDER_WAY
    if check.state == "over" or check.found is None:
        return None
    start_checks.note_told(tx, team.id)
    return for_captains.red_start(check.found)


def advance(snapshot: Snapshot) -> int | None:
    """Tell the captain, or begin once it has come to rest. Return the time of the next step."""
    tx, team, check, captain = snapshot.tx, snapshot.team, snapshot.start, snapshot.captain
    if check.state != "red" or check.found is None or captain is None:
        return None
    if check.told_at is None:
        if tx.now < check.awaited_until:
            return check.awaited_until
        text = for_captains.digest(team, [for_captains.red_start(check.found)])
        notice = posting.notify(tx, captain.session, text, wakes=True, tag=team.topic)
        member_transitions.note_summons(tx, captain, notice.id)
        start_checks.note_told(tx, team.id)
        return tx.now + PATIENCE_MS
    code = member_causes.of(snapshot, captain).code
    has_lapsed = tx.now >= check.told_at + PATIENCE_MS
    # While it waits for the person, the captain may be asking for other checks.
    if code in ("idle", "waiting") or (has_lapsed and code != "approval"):
        start_checks.begin_anyway(tx, team.id)
        check.state = "over"
        return None
    return None if has_lapsed else check.told_at + PATIENCE_MS
