"""Closes the questions that their recipients leave open, so that no asker waits for ever.

If the recipient ends its turn without replying, the closing words of that turn are sent as the
answer. If no answer can come, as when the mail failed or the turn was cut off, the asker gets a
notice that says why.
"""

from collections import Counter

from dsh_switchboard.core import clock
from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.text import one_line
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.hub import Feature, Hub
from dsh_switchboard.services.mail import posting, questions, queue
from dsh_switchboard.services.mail.message import CLOSING_WORDS, Draft
from dsh_switchboard.services.mail.questions import Question
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

# A session must be idle this long before its turn counts as cut off. The host reports the end of
# a turn and its closing words separately, and the words may come a moment later.
GRACE_MS = 15 * SECOND_MS
_RECHECK_SECONDS = 2


def _give_up(tx: Transaction, question: Question, why: str) -> None:
    """Close a question as unanswerable, and wake its asker with the reason."""
    asker = roster.find(tx, question.sender)
    notice = None
    took_it_back = question.reason == f"withdrawn by {question.sender}"
    if asker and not (asker.gone or took_it_back):
        text = f"Your question {question.id} to {question.recipient} will get no answer: {why}."
        # The notice adds to the loop breaker's count of laps (the trail) as an answer would, so
        # that a session which asks again and again is stopped.
        trail = Counter(question.trail) + Counter([question.recipient])
        caps = queue.get(tx, question.id).caps  # The asker goes on with the work that asked.
        notice = posting.notify(tx, asker.id, text, wakes=True, trail=dict(trail), caps=caps)
    questions.close(tx, question, "unanswerable", notice)


def drop_asked_by(tx: Transaction, askers: list[SessionId]) -> None:
    """Close these sessions' questions silently, since an answer would start them again."""
    for question in questions.still_open(tx):
        if question.sender in askers:
            questions.close(tx, question, "unanswerable", None)


def _read_by(tx: Transaction, event: TurnEnded) -> list[Question]:
    """Return the open questions that a session had read by the end of this turn."""
    asked = (each for each in questions.still_open(tx) if each.recipient == event.session_id)
    # The store can lag behind the turn, so the event lists the handles of what the turn read. The
    # store can also be ahead, so what it has as read counts only if that was before the turn's end.
    # The time of that end is converted here from this machine's clock to the database's.
    ended_at = event.at - clock.now_ms() + tx.now
    return [
        each
        for each in asked
        if (each.batch or each.id) in event.read
        or (each.status == "read" and each.changed_at <= ended_at)
    ]


def end_turn(tx: Transaction, event: TurnEnded, round_trips: int) -> None:
    """Close the questions that a turn read and left open, with its closing words or a notice.

    Each asker gets the closing words once, however many of its questions were open.
    """
    if event.outcome == "aborted":
        # A hold or dsh's exit cut the turn off. It may yet go on, so `_watch` decides later.
        return
    if event.outcome == "stopped":
        drop_asked_by(tx, [event.session_id])
    sent: dict[SessionId, posting.Posted] = {}
    for question in _read_by(tx, event):
        asker = roster.find(tx, question.sender)
        words = (event.last_words or "").strip()
        if event.outcome == "stopped":
            _give_up(tx, question, "the person stopped its turn")
        elif event.error or event.outcome == "error":
            _give_up(tx, question, f"its turn ended in error: {one_line(event.error or '', 300)}")
        elif not (words and asker):
            _give_up(tx, question, "it ended its turn without a word")
        else:
            draft = Draft(
                sender=event.session_id,
                recipient=asker.id,
                body=words,
                answers=question.id,
                tag=CLOSING_WORDS,
                resumes=True,
                channel=queue.get(tx, question.id).channel,
            )
            try:
                if asker.id not in sent:
                    sent[asker.id] = posting.post(tx, draft, asker, event.work, round_trips)
                questions.close(tx, question, "closing-words", sent[asker.id].message)
            except Refusal as refusal:
                _give_up(tx, question, refusal.message)


def _why_unanswerable(tx: Transaction, question: Question, recipient: Session | None) -> str | None:
    """Return why the recipient will never answer, or None if it still may."""
    if question.status in ("failed", "withdrawn"):
        return f"it is {question.status} ({question.reason})"
    if question.delay == "loop" and question.status == "pending":
        return None  # The loop breaker may yet free it.
    if question.status != "read" and not question.wakes:
        return "the person stopped that session before it read the question"
    if recipient is None or recipient.gone or recipient.archived:
        return "that session is archived or gone"
    is_quiet = (
        not recipient.running and tx.now - max(recipient.active_at, question.changed_at) > GRACE_MS
    )
    # A peer without hooks does not report its turns.
    may_be_working_unseen = recipient.lacks_hooks and recipient.live
    if question.status != "read" or not is_quiet or may_be_working_unseen:
        return None
    is_stopped_by_a_hold = recipient.id in interruptions.everything(tx)
    goes_on = is_stopped_by_a_hold or queue.starts_turn(tx, recipient.id, loaded=recipient.live)
    return None if goes_on else "its turn was cut off. Ask again if you still need to know"


def _review_open_questions(tx: Transaction) -> list[tuple[Question, str | None]]:
    """Return each open question, paired with the reason if it will get no answer."""
    asked = questions.still_open(tx)
    recipients = roster.by_ids(tx, (each.recipient for each in asked))
    return [(each, _why_unanswerable(tx, each, recipients.get(each.recipient))) for each in asked]


def _give_up_unanswerable(tx: Transaction) -> None:
    for question, why in _review_open_questions(tx):
        if why:
            _give_up(tx, question, why)


async def _on_turn_ended(hub: Hub, event: TurnEnded) -> None:
    read = await hub.store.read(_read_by, event)
    if read or event.outcome == "stopped":
        await hub.store.write(end_turn, event, hub.settings.mail.loop_round_trips)


async def _watch(hub: Hub) -> None:
    """Close questions as they become unanswerable, until cancelled."""
    with hub.store.feed.subscribe(questions.TOPIC) as changes:
        while True:
            # A turn's end may still be queued, and its closing words would answer a question.
            await hub.events.caught_up()
            found = await hub.store.read(_review_open_questions)
            if any(why for _, why in found):
                await hub.store.write(_give_up_unanswerable)
            await changes.wait(_RECHECK_SECONDS if found else None)


SERVICE = Feature(handlers={TurnEnded: _on_turn_ended}, tasks=[_watch])
