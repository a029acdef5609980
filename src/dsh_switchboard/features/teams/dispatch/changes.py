"""What follows from a change to a task: who is told, and what can start."""

from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments
from dsh_switchboard.features.teams.members import stops
from dsh_switchboard.features.teams.notices import outbox, wording
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import TAKEN, dependencies
from dsh_switchboard.features.teams.tasks.transitions import Change
from dsh_switchboard.services.mail import posting, queue
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.store import Transaction

BLOCKED_SHOWN = 10


def follow_up(tx: Transaction, team: Team, change: Change) -> Message | None:
    """Call in the transaction that made the change. Returns any new mail for its actor."""
    announce(tx, team, change)
    return assignments.advance(Snapshot(tx, team), finisher=change.actor.key)


def announce(tx: Transaction, team: Team, change: Change) -> None:
    if change.task.status in TAKEN:
        return
    if change.before.stage == "in-review":
        assignments.recall(tx, change.before.review_message)
    if change.before.stage or change.actor.kind == "switchboard":
        pass  # Its holder had handed it in, and has nothing to stop.
    elif change.before.status in TAKEN:
        _release_holder(tx, team, change)
    elif change.task.status != "pending" or change.task.assignee or change.task.blockers:
        assignments.take_offer_back(Snapshot(tx, team), change.task, change.actor)
    if change.actor.kind != "captain":
        _tell_captain(tx, team, change)


def _release_holder(tx: Transaction, team: Team, change: Change) -> None:
    before = change.before
    if assignments.recall(tx, before.message) or before.assignee == change.actor.key:
        return
    if holder := members.of_team(tx, team).get(before.assignee):
        if (assignment := before.message and queue.find(tx, before.message)) and assignment.wakes:
            queue.change(tx, [assignment], wakes=False)  # If it comes back unread, let it lie.
        text = wording.taken_away(change.actor, change.task)
        notice = posting.notify(tx, holder.session, text, wakes=False, tag=team.topic)
        stops.order(tx, holder, task=before.number, notice=notice.id)
        stops.review(tx, team.id)


def _tell_captain(tx: Transaction, team: Team, change: Change) -> None:
    is_dead_end = change.task.status in tasks.DEAD_ENDS
    blocks = dependencies.blocked_by(tx, change.task, BLOCKED_SHOWN) if is_dead_end else []
    text, by_team = wording.reported(change, blocks), change.actor.kind != "person"
    if by_team or blocks:
        outbox.add(tx, team, text, urgent=is_dead_end)
    else:
        outbox.mention(tx, team, text)
    if not team.open_count:
        outbox.add(tx, team, wording.all_done(tx, team), urgent=True)
