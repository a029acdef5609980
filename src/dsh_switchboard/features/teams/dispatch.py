"""Giving ready tasks to free members, and restarting those that a crash cut off."""

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.ids import MessageId
from dsh_switchboard.features.teams import board, crew, wording
from dsh_switchboard.features.teams.board import NOBODY, Task
from dsh_switchboard.features.teams.crew import Member, Team
from dsh_switchboard.features.teams.situation import Code, Situation
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.delivery.message import UNREAD, Draft, Message
from dsh_switchboard.store import Transaction

# Only its client knows when a peer's turn ends, so an offer to one lapses by the clock.
PEER_OFFER_MS = 2 * MINUTE_MS
_OFFERS_CONSIDERED = 100
_TAKES_OFFERS: tuple[Code, ...] = ("idle", "waiting", "deadlock")
_TAKES_ITS_OWN: tuple[Code, ...] = (*_TAKES_OFFERS, "turn-error")
_MAY_YET_ANSWER: tuple[Code, ...] = ("working", "starting", "approval", "budget", "cut-off")


def summon(situation: Situation, member: Member, text: str) -> Message:
    """Mail a member in the captain's name, since the tasks are the captain's words."""
    team = situation.team
    draft = Draft(
        sender=team.captain,
        sender_name=crew.CAPTAIN,
        recipient=member.session,
        body=text,
        channel="team",
        tag=team.topic,
        resumes=True,
    )
    message = queue.add(situation.tx, draft)
    crew.change(situation.tx, member, summons=message.id, cycle=None)
    situation.summoned(member)
    return message


def recall(tx: Transaction, message_id: MessageId | None) -> bool:
    """Withdraw one of our messages, if it is still queued."""
    message = queue.find(tx, message_id) if message_id else None
    if message is None or message.status != "pending":
        return False
    queue.change(tx, [message], status="withdrawn", reason="the task has moved on")
    return True


def assign(situation: Situation, task: Task, member: Member, *, tell: bool) -> Message | None:
    tx, team = situation.tx, situation.team
    for each in situation.workers:
        if each.offer is not None and (each is member or each.offer == task.number):
            _close_offer(tx, each)
    message = summon(situation, member, wording.assignment(tx, team, task)) if tell else None
    board.change(
        tx, team, task, status="claimed", assignee=member.key, message=message and message.id
    )
    situation.held.append(task)
    return message


def advance(situation: Situation, finisher: str | None = None) -> Message | None:
    """Hand out whatever can be. Returns the mail, if any, for the member that has just finished.

    That member is still in its turn, and giving it the next task now saves a model request.
    """
    sent: dict[str | None, Message | None] = {}
    for member in situation.workers:
        _review_offer(situation, member)
        if situation.condition(member).code == "cut-off":
            _restart(situation, member)
    free = [each for each in situation.workers if not situation.tasks_of(each)]
    for member in free:
        code = situation.condition(member).code
        done = code == "working" and (member.key == finisher or situation.is_peer(member))
        away = code == "offline" and member.kind == "enlisted"
        if code in _TAKES_ITS_OWN or done or away:
            for task in board.ready_for(situation.tx, situation.team, member.key):
                sent[member.key] = assign(situation, task, member, tell=True)
        if (code in _TAKES_OFFERS or done) and member.key not in sent and member.offer is None:
            sent[member.key] = _make_offer(situation, member)
    return sent.get(finisher)


def _restart(situation: Situation, member: Member) -> None:
    summon(situation, member, wording.after_crash(situation, member))
    # Settled for now: only a turn that opens and is cut off again calls for another.
    host = situation.host_of(member)
    crew.change(situation.tx, member, turn=None, turn_at=situation.tx.now, turn_host=host)


def _make_offer(situation: Situation, member: Member) -> Message | None:
    tx, team = situation.tx, situation.team
    on_offer = {each.offer for each in situation.workers}
    for task in board.ready_for(tx, team, NOBODY, _OFFERS_CONSIDERED):
        if task.number not in on_offer and member.key not in task.declined:
            crew.change(tx, member, offer=task.number)
            return summon(situation, member, wording.offer(tx, team, task))
    return None


def _review_offer(situation: Situation, member: Member) -> None:
    if member.offer is None:
        return
    tx, team, code = situation.tx, situation.team, situation.condition(member).code
    task = board.numbered(tx, team, [member.offer])[member.offer]
    message = queue.find(tx, str(member.summons))
    if task.ready and task.assignee == NOBODY and code not in ("paused", "offline") and message:
        lapsed = situation.is_peer(member) and message.created_at + PEER_OFFER_MS <= tx.now
        unread = code == "waiting" and message.status in UNREAD
        if (code in _MAY_YET_ANSWER or unread) and not lapsed:
            return
        board.change(tx, team, task, declined=[*task.declined, member.key])
    _close_offer(tx, member)


def _close_offer(tx: Transaction, member: Member) -> None:
    recall(tx, member.summons)
    crew.change(tx, member, offer=None)


def advance_team(tx: Transaction, team: Team, finisher: str | None = None) -> Message | None:
    return advance(Situation(tx, team), finisher)
