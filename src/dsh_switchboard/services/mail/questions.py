"""The questions table."""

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
    reply: MessageId | None
    """The answer, or the notice that none will come."""
    awaited_until: int | None
    """Set while its asker's call waits for the answer."""


_COLUMNS = {each.name: each for each in (*messages.c, *questions.c)}
_JOINED = select(*(_COLUMNS[each.name] for each in fields(Question))).join_from(questions, messages)


def _where(tx: Transaction, *conditions: ColumnElement[bool]) -> list[Question]:
    rows = tx.execute(_JOINED.where(*conditions).order_by(questions.c.message))
    return [Question(**row) for row in rows.mappings()]


def still_open(tx: Transaction) -> list[Question]:
    return _where(tx, questions.c.outcome.is_(None))


def among(tx: Transaction, sent: Iterable[Message]) -> dict[MessageId, Question]:
    found = _where(tx, questions.c.message.in_([each.seq for each in sent]))
    return {each.id: each for each in found}


def of(tx: Transaction, message: Message) -> Question | None:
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
    _update(tx, seq, awaited_until=until)


def reopen(tx: Transaction, reply: Message) -> None:
    """Its reply will not arrive after all."""
    asked = select(messages.c.seq).where(messages.c.id == reply.answers).scalar_subquery()
    answered_by_it = (questions.c.message == asked, questions.c.reply == reply.id)
    tx.execute(questions.update().where(*answered_by_it).values(outcome=None, reply=None))
    tx.notify(TOPIC)
