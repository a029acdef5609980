"""Reads and writes the questions table, which marks the messages that expect a reply.

An asker always hears back: an answer, or why none will come. `asking` opens questions and closes
them with a reply, and `unanswered` closes the rest.
"""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal

from sqlalchemy import ColumnElement, select

from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.services.mail.message import Delay, Message, Status
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import messages, questions

TOPIC = "questions"
Outcome = Literal["answered", "closing-words", "unanswerable"]


@dataclass(frozen=True)
class Question:
    """A message that expects a reply. The fields down to `changed_at` are that `Message`'s."""

    seq: int
    id: MessageId
    sender: SessionId
    recipient: SessionId
    status: Status
    reason: str | None
    batch: str | None
    delay: Delay
    wakes: bool
    trail: dict[str, int] | None
    created_at: int
    changed_at: int
    outcome: Outcome | None
    """How the question was closed, or None while it is open."""
    reply: MessageId | None
    """The id of the answer, or of the notice that none will come."""
    awaited_until: int | None
    """The time until which the asker's tool call waits for the answer, if it is waiting."""


_COLUMNS = {each.name: each for each in (*messages.c, *questions.c)}
_JOINED = select(*(_COLUMNS[each.name] for each in fields(Question))).join_from(questions, messages)


def _where(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Question]:
    rows = tx.execute(_JOINED.where(*conditions).order_by(questions.c.message))
    return [Question(**row) for row in rows.mappings()]


def still_open(tx: Transaction) -> list[Question]:
    return _where(tx, questions.c.outcome.is_(None))


def among(tx: Transaction, sent: Iterable[Message]) -> dict[MessageId, Question]:
    """Return the questions among these messages, by their ids."""
    found = _where(tx, questions.c.message.in_([each.seq for each in sent]))
    return {each.id: each for each in found}


def of(tx: Transaction, message: Message) -> Question | None:
    """Return the question that a message asks, or None if it asks none."""
    return among(tx, [message]).get(message.id)


def add(tx: Transaction, message: Message) -> None:
    tx.execute(questions.insert(), {"message": message.seq})
    tx.notify(TOPIC)


def _update(tx: Transaction, seq: int, **values: object) -> None:
    tx.execute(questions.update().where(questions.c.message == seq).values(values))
    tx.notify(TOPIC)


def close(tx: Transaction, question: Question, outcome: Outcome, reply: Message | None) -> None:
    _update(
        tx, question.seq, outcome=outcome, reply=reply.id if reply else None, awaited_until=None
    )


def await_until(tx: Transaction, seq: int, until: int | None) -> None:
    """Record until when the asker waits for the answer, or with None that it has stopped."""
    _update(tx, seq, awaited_until=until)


def reopen(tx: Transaction, reply: Message) -> None:
    """Reopen the question that this reply closed, because the reply will not arrive after all."""
    asked = select(messages.c.seq).where(messages.c.id == reply.answers).scalar_subquery()
    answered_by_it = (questions.c.message == asked, questions.c.reply == reply.id)
    tx.execute(questions.update().where(*answered_by_it).values(outcome=None, reply=None))
    tx.notify(TOPIC)
