"""Decides whether a member's report or verdict ends its turn, which saves a model request.

Mail is left to the host, which lets the turn go on if any is in the member's inbox. Mail that is
still on its way starts the next turn, at the same cost.
"""

from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import Task
from dsh_switchboard.services.mail import questions, queue
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.store import Transaction


def is_due(tx: Transaction, team: Team, caller: Member) -> bool:
    """Return whether a member that has just reported has nothing more to do in this turn."""
    # The captain and the guests are the person's own chats. A run's agent has a toolset for this.
    if not caller.has_driver or caller.duty:
        return False
    snapshot = Snapshot(tx, team)
    member = snapshot.members[caller.key]
    return not (
        snapshot.work_of(member)
        or member.key in snapshot.offers  # To end the turn would be to pass on the offer.
        or any(_is_asked_in_this_turn(tx, task) for task in snapshot.reviews_of(member))
        # The closing words of a turn are the answer to a question that it has left open.
        or any(each.recipient == member.session for each in questions.still_open(tx))
    )


def _is_asked_in_this_turn(tx: Transaction, task: Task) -> bool:
    """Return whether a task's review has been asked for, other than by mail for the next turn."""
    request = queue.find(tx, task.review_message) if task.review_message else None
    return request is not None and not (request.mode == "followup" and request.status in UNREAD)
