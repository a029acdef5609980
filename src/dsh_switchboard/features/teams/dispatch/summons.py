"""A summons: the mail with which Switchboard gives a member work, and so starts its turn.

It is stored in the same transaction as the change that it tells of, and any process delivers it.
"""

from dsh_switchboard.core.ids import SWITCHBOARD, MessageId
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import CAPTAIN, Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.host.mail import Mode
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import Draft, Message
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.services.money.turn_caps import CapIds
from dsh_switchboard.store import Transaction


def send(
    snapshot: Snapshot, member: Member, text: str, mode: Mode = "steer", caps: CapIds = None
) -> Message:
    """Mail a member in the name of the captain, or of Switchboard if the team has none.

    With the mode `steer`, a member in mid-turn reads the mail at its next step. With `followup` it
    reads it in a new turn.

    The mail puts the member's turn under the captain's caps, and under `caps`. For a new task, pass
    that task's caps. By default they are the caps of the work that the member has now.
    """
    tx, team = snapshot.tx, snapshot.team
    captains_caps = turn_caps.own(tx, team.captain) if team.captain else None
    if caps is None:
        caps = _caps_of_present_work(snapshot, member)
    draft = Draft(
        sender=SWITCHBOARD if member.is_captain else team.sender,
        sender_name=CAPTAIN if team.captain else None,
        recipient=member.session,
        body=text,
        mode=mode,
        channel="team",
        tag=team.topic,
        resumes=True,
        caps=turn_caps.union(caps, captains_caps),
        gives_work=True,
    )
    message = queue.add(tx, draft)
    member_transitions.note_summons(tx, member, message.id)
    member_causes.note_summoned(snapshot, member)
    return message


def _caps_of_present_work(snapshot: Snapshot, member: Member) -> CapIds:
    tx = snapshot.tx
    work = snapshot.tasks_of(member) + snapshot.reviews_of(member)
    if offer := snapshot.offers.get(member.key):
        work += tasks.numbered(tx, snapshot.team, [offer.task]).values()
    if work:
        return turn_caps.union(*(task.caps for task in work))
    if member.summons:  # The member is carrying on with its last turn, under that turn's caps.
        return turn_caps.of(tx, member.session)
    # This is a guest's first mail, so it carries the caps of the turn that enlists the guest.
    return turn_caps.of(tx, snapshot.team.sender)


def recall(tx: Transaction, message_id: MessageId | None) -> bool:
    """Withdraw a summons if it is still queued, and return whether it was."""
    message = queue.find(tx, message_id) if message_id else None
    if message is None or message.status != "pending":
        return False
    queue.change(tx, [message], status="withdrawn", reason="the task has moved on")
    return True
