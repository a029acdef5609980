"""Giving ready tasks to free members, and restarting those that a crash cut off."""

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.ids import SWITCHBOARD, MessageId
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.actors import THE_SCHEDULER, Actor
from dsh_switchboard.features.teams.diagnosis.causes import Code
from dsh_switchboard.features.teams.diagnosis.member_causes import condition
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import wording
from dsh_switchboard.features.teams.tasks import NOBODY, Task, transitions
from dsh_switchboard.host.mail import Mode
from dsh_switchboard.services.mail import posting, queue
from dsh_switchboard.services.mail.message import UNREAD, Draft, Message
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.services.money.turn_caps import CapIds
from dsh_switchboard.store import Transaction

# With no hooks, nobody hears when a peer's turn ends, so an offer to one lapses by the clock.
PEER_OFFER_MS = 2 * MINUTE_MS
_OFFERS_CONSIDERED = 100
_TAKES_OFFERS: tuple[Code, ...] = ("idle", "waiting", "deadlock")
_TAKES_ITS_OWN: tuple[Code, ...] = (*_TAKES_OFFERS, "turn-error")
_MAY_YET_ANSWER: tuple[Code, ...] = (
    "working",
    "starting",
    "approval",
    "budget",
    "cut-off",
    "outage",
)
# These say nothing of whether the task suits the member.
_IS_NO_ANSWER: tuple[Code, ...] = ("paused", "offline", "turn-error", "queued")


def _caps_of_present_work(snapshot: Snapshot, member: Member) -> CapIds:
    """With no task, it goes on with its last turn, or the captain's turn is enlisting it."""
    tx, work = snapshot.tx, snapshot.tasks_of(member) + snapshot.reviews_of(member)
    if member.offer is not None:
        work += tasks.numbered(tx, snapshot.team, [member.offer]).values()
    if work:
        return turn_caps.union(*(task.caps for task in work))
    return turn_caps.of(tx, member.session if member.summons else snapshot.team.captain)


def summon(
    snapshot: Snapshot, member: Member, text: str, mode: Mode = "steer", caps: CapIds = None
) -> Message:
    """Mail a member in the captain's name, since the tasks are the captain's words.

    It carries the captain's caps, and `caps` for a new task or else those of the member's work.
    """
    caps = _caps_of_present_work(snapshot, member) if caps is None else caps
    team, is_captain = snapshot.team, member.kind == "captain"
    draft = Draft(
        sender=SWITCHBOARD if is_captain else team.captain,
        mode=mode,
        sender_name=members.CAPTAIN,
        recipient=member.session,
        body=text,
        channel="team",
        tag=team.topic,
        resumes=True,
        caps=turn_caps.union(caps, turn_caps.own(snapshot.tx, team.captain)),
        gives_work=True,
    )
    message = queue.add(snapshot.tx, draft)
    member_transitions.summon(snapshot.tx, member, message.id)
    snapshot.summoned(member)
    return message


def recall(tx: Transaction, message_id: MessageId | None) -> bool:
    """Withdraw one of our messages, if it is still queued."""
    message = queue.find(tx, message_id) if message_id else None
    if message is None or message.status != "pending":
        return False
    queue.change(tx, [message], status="withdrawn", reason="the task has moved on")
    return True


def assign(
    snapshot: Snapshot, actor: Actor, task: Task, member: Member, text: str | None = None
) -> Message | None:
    """Make the member the task's holder, and tell it unless it is the actor."""
    tx, team = snapshot.tx, snapshot.team
    for each in snapshot.workers:
        if each.offer is not None and (each is member or each.offer == task.number):
            _close_offer(tx, each)
    message = None
    if actor.key != member.key:
        caps = turn_caps.union(task.caps, turn_caps.carried_from(tx, actor.session)) or []
        message = summon(snapshot, member, wording.assignment(snapshot, task, member), caps=caps)
    transitions.claim(tx, team, actor, task, member.key, message.id if message else None, text)
    snapshot.taken.append(task)
    if snapshot.branch:
        member_transitions.mark_copy_in_use(tx, member)
    return message


def advance(snapshot: Snapshot, finisher: str | None = None) -> Message | None:
    """Hand out whatever can be. Returns the mail, if any, for the member that has just finished.

    That member is still in its turn, and giving it the next task now saves a model request.
    """
    if snapshot.has_no_captain:
        return None
    sent: dict[str | None, Message | None] = {}
    for member in snapshot.workers:
        _review_offer(snapshot, member)
        if condition(snapshot, member).code == "cut-off":
            _restart(snapshot, member)
    free = [each for each in snapshot.workers if not snapshot.tasks_of(each)]
    free = [each for each in free if not snapshot.reviews_of(each)]
    for member in free:
        code = condition(snapshot, member).code
        done = code == "working" and (member.key == finisher or snapshot.lacks_hooks(member))
        away = code == "offline" and member.kind == "enlisted"
        if code in _TAKES_ITS_OWN or done or away:
            for task in tasks.ready_for(snapshot.tx, snapshot.team, member.key):
                if not snapshot.last_holder_at_work(task) and _has_copy(snapshot, member):
                    sent[member.key] = assign(snapshot, THE_SCHEDULER, task, member)
        if (code in _TAKES_OFFERS or done) and member.key not in sent and member.offer is None:
            sent[member.key] = _make_offer(snapshot, member)
    return sent.get(finisher)


def _has_copy(snapshot: Snapshot, member: Member) -> bool:
    """If it has not, one is made ready, and a later round hands the task out."""
    if not snapshot.is_copy_ready(member) and member.offer is None:
        member_transitions.want_copy(snapshot.tx, member)
    return snapshot.is_copy_ready(member)


def _restart(snapshot: Snapshot, member: Member) -> None:
    summon(snapshot, member, wording.after_crash(snapshot, member))
    member_transitions.mark_restarted(snapshot.tx, member, snapshot.host_of(member))


def _make_offer(snapshot: Snapshot, member: Member) -> Message | None:
    tx, team = snapshot.tx, snapshot.team
    spoken_for = {each.offer for each in snapshot.workers} | {s.task for s in snapshot.stops}
    for task in tasks.ready_for(tx, team, NOBODY, _OFFERS_CONSIDERED):
        if task.number not in spoken_for and member.key not in (*task.declined, task.reviewer):
            if not _has_copy(snapshot, member):
                return None
            member_transitions.offer(tx, member, task.number)
            return summon(
                snapshot, member, wording.offer(snapshot, task, member), caps=task.caps or []
            )
    return None


def _review_offer(snapshot: Snapshot, member: Member) -> None:
    if member.offer is None:
        return
    tx, team, code = snapshot.tx, snapshot.team, condition(snapshot, member).code
    task = tasks.numbered(tx, team, [member.offer])[member.offer]
    message = queue.find(tx, str(member.summons))
    if task.ready and task.assignee == NOBODY and code not in _IS_NO_ANSWER and message:
        lapsed = snapshot.lacks_hooks(member) and message.created_at + PEER_OFFER_MS <= tx.now
        is_under_way = code == "waiting" and (message.status in UNREAD or member.job)
        if (code in _MAY_YET_ANSWER or is_under_way) and not lapsed:
            return
        transitions.pass_on(tx, team, member.actor, task)
    _close_offer(tx, member)


def take_offer_back(snapshot: Snapshot, task: Task, actor: Actor) -> None:
    """An offer says to do the task, so a member that has read one may be at work on it."""
    tx = snapshot.tx
    for member in snapshot.workers:
        if member.offer != task.number or member.key in (actor.key, task.assignee):
            continue
        if not recall(tx, member.summons):
            text = wording.taken_away(actor, task)
            notice = posting.notify(tx, member.session, text, wakes=False, tag=snapshot.team.topic)
            stops.order(tx, member, task=task.number, notice=notice.id)
            stops.review(tx, snapshot.team.id)
        _close_offer(tx, member)


def _close_offer(tx: Transaction, member: Member) -> None:
    recall(tx, member.summons)
    member_transitions.close_offer(tx, member)
    if member.copy_at:
        member_transitions.mark_copy_in_use(tx, member)  # It may have begun the task.
