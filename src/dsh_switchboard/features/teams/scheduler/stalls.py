"""Telling the captain, once, of each task and member that has stopped moving."""

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.ids import ProcessId
from dsh_switchboard.features.teams.diagnosis import member_causes, task_causes
from dsh_switchboard.features.teams.diagnosis.causes import Cause, Code
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_captains, outbox
from dsh_switchboard.features.teams.tasks import transitions
from dsh_switchboard.services.sessions import processes

GRACE_MS = 15 * SECOND_MS
"""How long a stall is left to end by itself, as most do when the person answers or a job ends."""
# These stalls do not end by themselves, so they are reported at once.
_NO_GRACE: tuple[Code, ...] = ("turn-error", "unreachable", "deadlock", "captain")
_MENDED_BY_SCHEDULER: tuple[Code, ...] = ("cut-off", "outage")


def _due_at(cause: Cause, awake_since: int) -> int | None:
    """Return when a cause is to be reported as a stall, or None if it never is."""
    if cause.is_moving or cause.code in _MENDED_BY_SCHEDULER:
        return None
    if cause.code in _NO_GRACE:
        return 0  # This time is long past, so the report is due now.
    # Time in which the machine was asleep is no part of the grace.
    return max(cause.since, awake_since) + GRACE_MS


def _is_captain_held(snapshot: Snapshot) -> bool:
    """Return whether an unreleased import, a pause or a reached cap holds up the captain itself."""
    team, session = snapshot.team, snapshot.captains_session
    if team.imported or snapshot.holds.pauses.between(team.sender, target=None, domain=None):
        return True
    hold = snapshot.holds.on(session) if session else None
    return hold is not None and bool(hold.caps)


def report(snapshot: Snapshot, process: ProcessId) -> int | None:
    """Report the stalls that are due, and return the time at which the next one is."""
    if _is_captain_held(snapshot):
        # What holds the captain stalls its members too. The captain could read a report only after
        # that has been lifted, when the report would no longer be true.
        return None
    tx, team = snapshot.tx, snapshot.team
    front = task_causes.at_the_front(snapshot)
    awake_since = processes.awake_since(tx, process)
    due_later = []
    for task in front:
        cause = task_causes.of(snapshot, task)
        due_at = _due_at(cause, awake_since)
        if due_at is None or task.told == cause.key:
            continue
        if due_at > tx.now:
            due_later.append(due_at)
        else:
            transitions.note_stall_reported(tx, team, task, cause.key)
            outbox.add(tx, team, for_captains.stalled(task, cause), urgent=True)
    # A member whose turn ended in an error is reported even if it has no task.
    for member in snapshot.workers:
        cause = member_causes.of(snapshot, member)
        if cause.code == "turn-error" and member.told != cause.key:
            member_transitions.note_stall_reported(tx, member, cause.key)
            was_told_with_task = any(task.assignee == member.key for task in front)
            if not was_told_with_task:
                outbox.add(tx, team, for_captains.stalled(None, cause), urgent=True)
    return min(due_later, default=None)
