"""Taking the person's note on a task to the one agent that is at work on that task.

While work is checked or merged, nobody is. Its holder is then sent nothing, since a turn could
change the copy under the checks.
"""

from dsh_switchboard.core.ids import PERSON
from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.tasks import TAKEN, Task, notes
from dsh_switchboard.host.mail import Mode
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import UNREAD, Draft, Message
from dsh_switchboard.services.money import turn_caps


def reader_of(snapshot: Snapshot, task: Task) -> Member | None:
    """Return the member that works on a task, has been asked to review it, or has it on offer."""
    if task.stage:
        return snapshot.reviewer_of(task) if task.review_message else None
    if task.status in TAKEN:
        return snapshot.members.get(task.assignee)
    offered_to = (key for key, offer in snapshot.offers.items() if offer.task == task.number)
    return snapshot.members.get(next(offered_to, ""))


def _mode(snapshot: Snapshot, task: Task, reader: Member) -> Mode:
    """Choose when a note is read. It starts no turn for a member that other mail is to start."""
    is_waiting = reader.question or reader.reserved_by or snapshot.waits_for_room(reader)
    if (
        is_waiting
        or task.status not in TAKEN
        or member_causes.of(snapshot, reader).code == "outage"
    ):
        return "inject"
    # A busy reviewer gets its request in a turn of its own, and the note must not come before that.
    request = queue.find(snapshot.tx, task.review_message) if task.review_message else None
    return request.mode if request and request.status in UNREAD else "steer"


def send(snapshot: Snapshot, task: Task, reader: Member, text: str) -> Message:
    """Mail a member in the person's name. A turn that this starts is under the task's caps."""
    tx, captain = snapshot.tx, snapshot.team.captain
    mode = _mode(snapshot, task, reader)
    draft = Draft(
        sender=PERSON,
        recipient=reader.session,
        body=text,
        mode=mode,
        channel="switchboard",
        tag=notes.tag_of(task),
        resumes=mode != "inject",
        caps=turn_caps.union(task.caps, turn_caps.own(tx, captain) if captain else None),
    )
    return queue.add(tx, draft)
