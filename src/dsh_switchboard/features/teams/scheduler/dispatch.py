"""Giving ready tasks to free members, and restarting those that a crash cut off."""

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.features.teams.diagnosis import Code, Snapshot
from dsh_switchboard.features.teams.members import member_records
from dsh_switchboard.features.teams.members.member_records import Member, Team
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.tasks import task_records
from dsh_switchboard.features.teams.tasks.task_records import NOBODY, Task
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.delivery.message import UNREAD, Draft, Message
from dsh_switchboard.store import Transaction

# Only its client knows when a peer's turn ends, so an offer to one lapses by the clock.
PEER_OFFER_MS = 2 * MINUTE_MS
_OFFERS_CONSIDERED = 100
_TAKES_OFFERS: tuple[Code, ...] = ("idle", "waiting", "deadlock")
_TAKES_ITS_OWN: tuple[Code, ...] = (*_TAKES_OFFERS, "turn-error")
_MAY_YET_ANSWER: tuple[Code, ...] = ("working", "starting", "approval", "budget", "cut-off")


def summon(snapshot: Snapshot, member: Member, text: str) -> Message:
    """Mail a member in the captain's name, since the tasks are the captain's words."""
    team = snapshot.team
    draft = Draft(
        sender=team.captain,
        sender_name=member_records.CAPTAIN,
        recipient=member.session,
        body=text,
        channel="team",
        tag=team.topic,
        resumes=True,
    )
    message = queue.add(snapshot.tx, draft)
    member_records.change(snapshot.tx, member, summons=message.id, cycle=None)
    snapshot.summoned(member)
    return message


def recall(tx: Transaction, message_id: MessageId | None) -> bool:
    """Withdraw one of our messages, if it is still queued."""
    message = queue.find(tx, message_id) if message_id else None
    if message is None or message.status != "pending":
        return False
    queue.change(tx, [message], status="withdrawn", reason="the task has moved on")
    return True


def assign(snapshot: Snapshot, task: Task, member: Member, *, tell: bool) -> Message | None:
    tx, team = snapshot.tx, snapshot.team
    for each in snapshot.workers:
        if each.offer is not None and (each is member or each.offer == task.number):
            _close_offer(tx, each)
    message = summon(snapshot, member, wording.assignment(tx, team, task)) if tell else None
    task_records.change(
        tx, team, task, status="claimed", assignee=member.key, message=message and message.id
    )
    snapshot.taken.append(task)
    return message


def advance(snapshot: Snapshot, finisher: str | None = None) -> Message | None:
    """Hand out whatever can be. Returns the mail, if any, for the member that has just finished.

    That member is still in its turn, and giving it the next task now saves a model request.
    """
    sent: dict[str | None, Message | None] = {}
    for member in snapshot.workers:
        _review_offer(snapshot, member)
        if snapshot.condition(member).code == "cut-off":
            _restart(snapshot, member)
    free = [each for each in snapshot.workers if not snapshot.tasks_of(each)]
    for member in free:
        code = snapshot.condition(member).code
        done = code == "working" and (member.key == finisher or snapshot.is_peer(member))
        away = code == "offline" and member.kind == "enlisted"
        if code in _TAKES_ITS_OWN or done or away:
            for task in task_records.ready_for(snapshot.tx, snapshot.team, member.key):
                sent[member.key] = assign(snapshot, task, member, tell=True)
        if (code in _TAKES_OFFERS or done) and member.key not in sent and member.offer is None:
            sent[member.key] = _make_offer(snapshot, member)
    return sent.get(finisher)


def _restart(snapshot: Snapshot, member: Member) -> None:
    summon(snapshot, member, wording.after_crash(snapshot, member))
    # Settled for now: only a turn that opens and is cut off again calls for another.
    host = snapshot.host_of(member)
    member_records.change(snapshot.tx, member, turn=None, turn_at=snapshot.tx.now, turn_host=host)


def _make_offer(snapshot: Snapshot, member: Member) -> Message | None:
    tx, team = snapshot.tx, snapshot.team
    on_offer = {each.offer for each in snapshot.workers}
    for task in task_records.ready_for(tx, team, NOBODY, _OFFERS_CONSIDERED):
        if task.number not in on_offer and member.key not in task.declined:
            member_records.change(tx, member, offer=task.number)
            return summon(snapshot, member, wording.offer(tx, team, task))
    return None


def _review_offer(snapshot: Snapshot, member: Member) -> None:
    if member.offer is None:
        return
    tx, team, code = snapshot.tx, snapshot.team, snapshot.condition(member).code
    task = task_records.numbered(tx, team, [member.offer])[member.offer]
    message = queue.find(tx, str(member.summons))
    if task.ready and task.assignee == NOBODY and code not in ("paused", "offline") and message:
        lapsed = snapshot.is_peer(member) and message.created_at + PEER_OFFER_MS <= tx.now
        unread = code == "waiting" and message.status in UNREAD
        if (code in _MAY_YET_ANSWER or unread) and not lapsed:
            return
        task_records.change(tx, team, task, declined=[*task.declined, member.key])
    _close_offer(tx, member)


def _close_offer(tx: Transaction, member: Member) -> None:
    recall(tx, member.summons)
    member_records.change(tx, member, offer=None)


def advance_team(tx: Transaction, team: Team, finisher: str | None = None) -> Message | None:
    return advance(Snapshot(tx, team), finisher)
