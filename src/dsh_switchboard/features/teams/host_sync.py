"""Gives the host what it needs about its teams, so that no model step waits on Python."""

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.features.teams.diagnosis import Snapshot
from dsh_switchboard.features.teams.members import member_records
from dsh_switchboard.features.teams.members.member_records import Team
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.host.teams import Watched
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.store import Transaction

# The members of a deleted team still end their turns, and that must not wake the captain.
_QUIET_AFTER_END_MS = MINUTE_MS


def _watched(tx: Transaction, team: Team) -> Watched:
    snapshot = Snapshot(tx, team)
    spawned = [member for member in snapshot.workers if member.kind == "spawned"]
    unread: dict[str, int] = {
        each.session: queue.unread_count(tx, each.session) for each in snapshot.members.values()
    }
    return Watched(
        quiet=[member.session for member in spawned],
        briefs={} if team.ended_at else wording.briefs(snapshot, unread),
    )


def _all(tx: Transaction, process: ProcessId) -> list[Watched]:
    here = member_records.present_in(tx, process, tx.now - _QUIET_AFTER_END_MS)
    return [_watched(tx, team) for team in here]


async def push(hub: Hub) -> None:
    if hub.process.home is not None:
        async with hub.pushing:
            await hub.host.teams.watch(await hub.store.read(_all, hub.process.id))
