"""Telling the captain, once, of each task and member that has stopped moving."""

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.features.teams.diagnosis import task_causes
from dsh_switchboard.features.teams.diagnosis.causes import Cause, Code
from dsh_switchboard.features.teams.diagnosis.member_causes import condition
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import outbox, wording
from dsh_switchboard.features.teams.tasks import transitions
from dsh_switchboard.services.sessions import processes

# Most stalls end by themselves within moments: the person answers, or a job wakes the member.
GRACE_MS = 15 * SECOND_MS
_AT_ONCE: tuple[Code, ...] = ("turn-error", "unreachable", "deadlock", "captain")


def _due_at(cause: Cause, awake_since: int) -> int | None:
    """When it counts as a stall. Time that the machine spent asleep is no part of the grace."""
    if cause.is_moving or cause.code in ("cut-off", "outage"):  # The scheduler mends these two.
        return None
    return 0 if cause.code in _AT_ONCE else max(cause.since, awake_since) + GRACE_MS


def report(snapshot: Snapshot, process: ProcessId) -> int | None:
    """Returns when the next grace ends."""
    tx, team = snapshot.tx, snapshot.team
    if team.imported or snapshot.holds.pauses.between(team.captain, None, None):
        return None  # The captain is paused too, and by the resume this would be old news.
    captain = snapshot.sessions.get(team.captain)
    if captain and (hold := snapshot.holds.on(captain)) and hold.caps:
        return None
    front, awake_since, later = (
        task_causes.at_the_front(snapshot),
        processes.awake_since(tx, process),
        [],
    )
    for task in front:
        cause = task_causes.cause(snapshot, task)
        due_at = _due_at(cause, awake_since)
        if due_at is None or task.told == cause.key:
            continue
        if due_at > tx.now:
            later.append(due_at)
        else:
            transitions.note_stall(tx, team, task, cause.key)
            outbox.add(tx, team, wording.stalled(task, cause), urgent=True)
    for member in snapshot.workers:
        cause = condition(snapshot, member)
        if cause.code == "turn-error" and member.told != cause.key:
            member_transitions.note_stall(tx, member, cause.key)
            if not any(task.assignee == member.key for task in front):
                outbox.add(tx, team, wording.stalled(None, cause), urgent=True)
    return min(later, default=None)
