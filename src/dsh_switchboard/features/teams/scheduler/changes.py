"""What follows from a change to a task: who is told, and what can start."""

from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.notices import outbox, wording
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.scheduler import dispatch
from dsh_switchboard.features.teams.snapshot import Snapshot
from dsh_switchboard.features.teams.tasks import TAKEN, dependencies
from dsh_switchboard.features.teams.tasks.transitions import Change
from dsh_switchboard.services.delivery import posting
from dsh_switchboard.services.delivery.message import Message
from dsh_switchboard.store import Transaction

BLOCKED_SHOWN = 10


def follow_up(tx: Transaction, team: Team, change: Change) -> Message | None:
    """Call in the transaction that made the change. Returns any new mail for its actor."""
    snapshot, task = Snapshot(tx, team), change.task
    if change.before.status in TAKEN and task.status not in TAKEN:
        _release_holder(snapshot, change)
    if change.actor.kind == "member" and task.status not in TAKEN:
        _tell_captain(tx, team, change)
    return dispatch.advance(snapshot, finisher=change.actor.key)


def _release_holder(snapshot: Snapshot, change: Change) -> None:
    holder = snapshot.members.get(change.before.assignee)
    was_unread = dispatch.recall(snapshot.tx, change.before.message)
    if holder and holder.key != change.actor.key and not was_unread:
        text = wording.taken_away(change)
        posting.notify(snapshot.tx, holder.session, text, wakes=False, tag=snapshot.team.topic)


def _tell_captain(tx: Transaction, team: Team, change: Change) -> None:
    is_dead_end = change.task.status in tasks.DEAD_ENDS
    blocks = dependencies.blocked_by(tx, change.task, BLOCKED_SHOWN) if is_dead_end else []
    outbox.add(tx, team, wording.reported(change, blocks), urgent=is_dead_end)
    if not team.open_count:
        outbox.add(tx, team, wording.all_done(team), urgent=True)
