"""The part that every mail tool shares: asking a question, replying, and waiting for an answer.

A question is a message that expects a reply. A tool adds `Asking` to its arguments and `Answered`
to its receipt, and calls `post` and then `conclude`.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import MessageId, SessionId, new_id
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.text import fold
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import pages, posting, questions, queue
from dsh_switchboard.services.mail.message import Draft, Message
from dsh_switchboard.services.mail.posting import Posted
from dsh_switchboard.services.mail.questions import Outcome, Question
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

WAIT_SECONDS_AT_MOST = 600
_LATER = "The question stays open, and its answer comes as mail."


class Asking(Arguments):
    expect_reply: bool = Field(False, description="Answered by mail.")
    in_reply_to: Name | None = Field(None, description="A message id.")
    wait_seconds: Annotated[int, clamped(0, WAIT_SECONDS_AT_MOST)] = Field(
        0, description="Wait for the answer."
    )

    @property
    def asks(self) -> bool:
        return self.expect_reply or self.wait_seconds > 0


class Answered(Receipt):
    """The keys that a mail tool's receipt has if the message was a question."""

    # `batch` is the id by which the shim sees in the log that `answer` was read. It must be the
    # first field, because that is where the shim looks.
    batch: str | None = None
    question: Outcome | str | None = None
    """How the question was closed, or "open"."""
    answer: pages.Item | None = None
    note: str | None = None


def post(
    tx: Transaction, call: Call, args: Asking, draft: Draft, to: Session, reply_call: str
) -> Posted:
    """Post a message, opening a question if it asks one and closing the question that it answers.

    `reply_call` is the tool call with which the recipient can reply, for the hint below the text.
    """
    message_id = MessageId(new_id("m"))
    answered = _replied_to(tx, draft, args.in_reply_to)
    hint = f"If this needs an answer, use {reply_call}."
    if args.asks and draft.mode == "inject":
        raise Refusal("invalid-argument", "mode inject starts no turn, so nobody would answer.")
    if args.asks:
        hint = (
            f"This is a question. Answer with {reply_call} and inReplyTo {message_id}. "
            "Otherwise the closing words of your turn are sent as the answer."
        )
    draft = replace(draft, reply_hint=hint, answers=answered.id if answered else None)
    question = questions.of(tx, answered) if answered else None
    if question and not question.outcome:
        # The asker needs this answer, so it must reach the asker and start a turn.
        draft = replace(draft, mode="steer", resumes=True)
    posted = posting.post(tx, draft, to, call.work, call.settings.mail.loop_round_trips, message_id)
    if question and not question.outcome:
        questions.close(tx, question, "answered", posted.message)
    if args.asks:
        questions.add(tx, posted.message)
    return posted


def _replied_to(tx: Transaction, draft: Draft, message_id: str | None) -> Message | None:
    """Return the message that `inReplyTo` names. It must be from the recipient to the sender."""
    if message_id is None:
        return None
    message = queue.get(tx, fold(message_id))
    if message.recipient != draft.sender:
        raise Refusal("not-owner", f"inReplyTo: {message.id} was not sent to you.")
    if message.sender != draft.recipient:
        text = f"inReplyTo: {message.id} is from {message.sender}. Send the answer there."
        raise Refusal("invalid-argument", text)
    return message


def _deadlock_with(tx: Transaction, asked: Message) -> list[Question]:
    """Return the awaited questions that lead from the recipient back to the asker, if any do.

    Waiting would then be a deadlock, since each of those sessions is waiting for the next.
    """
    waits = {
        each.sender: each for each in questions.still_open(tx) if (each.awaited_until or 0) > tx.now
    }
    circle: list[Question] = []
    session_id: SessionId = asked.recipient
    while session_id != asked.sender:
        if session_id not in waits:
            return []
        circle.append(waits.pop(session_id))
        session_id = circle[-1].recipient
    return circle


def _begin_waiting(tx: Transaction, asked: Message, seconds: float) -> None:
    """Record that the asker waits. If that would be a deadlock, end the others' waits instead."""
    circle = _deadlock_with(tx, asked)
    for each in circle:
        questions.await_until(tx, each.seq, None)
    if not circle:
        questions.await_until(tx, asked.seq, tx.now + int(seconds * SECOND_MS))


async def _wait(call: Call, asked: Message, seconds: float) -> Question | None:
    """Wait until the question is closed or a deadlock ends the wait. Return None on a timeout."""

    def ended(tx: Transaction) -> Question | None:
        question = questions.of(tx, asked)
        return question if question and (question.outcome or not question.awaited_until) else None

    try:
        await call.store.write(_begin_waiting, asked, seconds)
        return await call.store.wait_for(ended, questions.TOPIC, seconds=seconds)
    finally:
        with anyio.CancelScope(shield=True):
            await call.store.write(questions.await_until, asked.seq, None)


async def conclude(
    call: Call, args: Asking, posted: Posted, receipt: Answered, *, reachable: bool
) -> None:
    """Wait for the answer if the caller asked to, and put the outcome in its receipt.

    `reachable` says whether the recipient can read the question now. If not, there is no wait.
    """
    if not args.asks:
        return
    receipt.question = "open"
    asked = posted.message
    note = None
    seconds = call.may_wait(args.wait_seconds)
    if seconds and not (reachable and asked.delay == "none"):
        note = f"Not waiting, since the recipient cannot read it now. {_LATER}"
    elif seconds:
        note = f"No answer yet. {_LATER}"
        # The question is sent, so its asker must hear that even if the store fails now.
        with suppress(SwitchboardError):
            question = await _wait(call, asked, seconds)
            if question and not question.outcome:  # A deadlock ended the wait.
                note = (
                    f"You and the recipient are waiting for each other. Answer it first. {_LATER}"
                )
            elif question and question.outcome:
                note = await _put_answer_in_receipt(call, question, receipt)
                receipt.question = question.outcome
    if note:
        receipt.note = " ".join(filter(None, (receipt.note, note)))


async def _put_answer_in_receipt(call: Call, question: Question, receipt: Answered) -> str | None:
    """Move the answer from the caller's mail into the receipt, so that it is read only once.

    The result is a note for the caller, if the answer is incomplete or could not be moved.
    """
    if question.reply:
        batch, items = await pages.take(call, only=question.reply)
        if items:
            receipt.batch = batch
            receipt.answer = items[0]
            return pages.GOES_ON if items[0].next_offset else None
    return "The answer comes as mail."
