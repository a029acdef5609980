"""What follows when a task leaves its holder or the queue: who is told, and what can start."""

from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments, stopping, summons
from dsh_switchboard.features.teams.notices import for_captains, for_members, outbox
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import NOBODY, TAKEN, dependencies
from dsh_switchboard.features.teams.tasks.transitions import Move
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.store import Transaction

BLOCKED_SHOWN = 10


def announce_and_hand_out(tx: Transaction, team: Team, move: Move) -> Message | None:
    """Announce a move and give out the tasks that it frees. Return any new mail for its actor."""
    announce(tx, team, move)
    return assignments.hand_out(Snapshot(tx, team), finisher=move.actor.key)


def announce(tx: Transaction, team: Team, move: Move) -> None:
    """Tell those whom a move concerns. Call this in the transaction that made the move."""
    if move.task.status in TAKEN:
        return  # The task is still being worked on, which is no news to anyone.
    if move.before.stage == "in-review":
        summons.recall(tx, move.before.review_message)
    # Nobody works on a task that was handed in, and Switchboard itself moves only such tasks.
    was_handed_in = move.before.stage is not None or move.actor.kind == "switchboard"
    if not was_handed_in:
        _stop_work_on_task(tx, team, move)
    if move.actor.kind != "captain":
        _tell_captain(tx, team, move)


def _stop_work_on_task(tx: Transaction, team: Team, move: Move) -> None:
    """Stop the member that held a task, or was offered it, unless that member made the move."""
    before, task = move.before, move.task
    if before.status not in TAKEN:
        may_stay_on_offer = task.ready and task.assignee == NOBODY
        if not may_stay_on_offer:
            assignments.take_offer_back(Snapshot(tx, team), task, move.actor)
        return
    never_got_it = summons.recall(tx, before.message)
    holder = members.of_team(tx, team).get(before.assignee)
    if never_got_it or holder is None or holder.key == move.actor.key:
        return
    assignment = queue.find(tx, before.message) if before.message else None
    if assignment and assignment.wakes:
        # If the holder is interrupted before it reads the assignment, that mail is delivered again.
        # It must not start another turn then.
        queue.change(tx, [assignment], wakes=False)
    # A holder that is to get the task again needs no word to stop, which would cost it a request.
    gets_it_again = task.ready and task.assignee == holder.key
    notice = None if gets_it_again else for_members.taken_away(move.actor, task)
    stopping.take_off_task(tx, holder, before, notice)


def _tell_captain(tx: Transaction, team: Team, move: Move) -> None:
    is_dead_end = move.task.status in tasks.DEAD_ENDS
    blocked_ids = dependencies.blocked_by(tx, move.task, BLOCKED_SHOWN) if is_dead_end else []
    text = for_captains.task_moved(move, blocked_ids)
    # What the person has decided needs no turn of the captain's, unless it blocks other tasks.
    if move.actor.kind == "person" and not blocked_ids:
        outbox.mention(tx, team, text)
    else:
        outbox.add(tx, team, text, urgent=is_dead_end)
    if not team.open_count:
        outbox.add(tx, team, for_captains.all_done(tx, team), urgent=True)
