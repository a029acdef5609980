"""Reads and writes the messages table, and keeps each recipient's count of unread mail true.

A message is "in line" when it is pending and nothing delays it. It is "handed over" when it has
been given to the recipient's host and is not yet read.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    Executable,
    Select,
    bindparam,
    case,
    exists,
    func,
    select,
    union,
)

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import MessageId, SessionId, new_id
from dsh_switchboard.core.language import _
from dsh_switchboard.services.mail.message import HANDED_OVER, UNREAD, Delay, Draft, Message, Status
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import mailboxes, messages
from dsh_switchboard.store.tables.sessions import sessions

UNREAD_LIMIT = 10_000
_ROWS_PER_UPDATE = 500
_ROWS_PER_PRUNE = 2000

# These statements are built once, because building one costs more than running it.
_INSERT = messages.insert()
_TO = messages.c.recipient == bindparam("to")
_BY_ID = select(messages).where(messages.c.id == bindparam("id"))
_WITH_HOST = select(messages).where(messages.c.status.in_(HANDED_OVER), _TO)
_NEXT = (
    select(messages)
    .where(messages.c.status == "pending", _TO, messages.c.delay == bindparam("delay"))
    .order_by(messages.c.seq)
    .limit(bindparam("most"))
)
_WAKING = (
    select(messages.c.seq)
    .where(messages.c.status.in_(UNREAD), _TO, messages.c.delay == "none", messages.c.wakes)
    .limit(1)
)
_RESUMING = _WAKING.where(messages.c.resumes)
_CHANGE = messages.update().where(messages.c.seq.in_(bindparam("seqs", expanding=True)))
_MAILBOX = mailboxes.c.recipient == bindparam("to")
_UNREAD = select(mailboxes.c.unread).where(_MAILBOX)
_ADD_TO_UNREAD = (
    mailboxes.update().where(_MAILBOX).values(unread=mailboxes.c.unread + bindparam("more"))
)


def add(
    tx: Transaction,
    draft: Draft,
    delay: Delay = "none",
    *,
    message_id: MessageId | None = None,
    created_at: int | None = None,
    status: Status = "pending",
) -> Message:
    """Store a message. `created_at` and `status` are for imported mail."""
    if delay == "none" and turn_caps.reached(tx, draft.recipient, draft.caps):
        delay = "cap"
    values: dict[str, Any] = vars(draft) | {
        "id": message_id or new_id("m"),
        "status": status,
        "delay": delay,
        "wakes": draft.mode != "inject",
        "batch": None,
        "reason": None,
        "created_at": created_at or tx.now,
        "changed_at": tx.now,
    }
    key: Any = tx.execute(_INSERT, values).inserted_primary_key
    _add_to_unread(tx, draft.recipient, int(status in UNREAD))
    return Message(seq=key[0], **values)


def _add_to_unread(tx: Transaction, recipient: str, more: int) -> None:
    """Change a recipient's count of unread mail, and wake those who wait for its mail."""
    if more:
        updated = tx.execute(_ADD_TO_UNREAD, {"to": recipient, "more": more}).rowcount
        if not updated:
            tx.execute(mailboxes.insert(), {"recipient": recipient, "unread": more})
    tx.notify(f"mail:{recipient}")


def change(tx: Transaction, which: Sequence[Message], **values: Any) -> None:
    """Set columns of messages that this transaction has read, and adjust the unread counts."""
    counts: Counter[str] = Counter()
    for message in which:
        # A count of zero is kept, so that the recipient's waiters hear of every change.
        was_unread = message.status in UNREAD
        counts[message.recipient] -= int(was_unread)
        is_unread = values.get("status", message.status) in UNREAD
        counts[values.get("recipient", message.recipient)] += int(is_unread)
    for start in range(0, len(which), _ROWS_PER_UPDATE):
        seqs = [message.seq for message in which[start : start + _ROWS_PER_UPDATE]]
        tx.execute(_CHANGE, {"seqs": seqs, "changed_at": tx.now, **values})
    for recipient, more in counts.items():
        _add_to_unread(tx, recipient, more)


def set_delay(
    tx: Transaction, delay: Delay, *conditions: ColumnElement[bool], **more: object
) -> int:
    """Set the delay of the pending messages that match, and return how many there were.

    The messages are not loaded. `more` sets other columns too.
    """
    chosen = (messages.c.status == "pending", *conditions)
    recipients = tx.execute(select(messages.c.recipient).where(*chosen).distinct()).scalars().all()
    tx.notify(*(f"mail:{recipient}" for recipient in recipients))
    return tx.execute(messages.update().where(*chosen).values(delay=delay, **more)).rowcount


def lift(tx: Transaction, delay: Delay) -> int:
    """Put all mail with this delay back in line, and return how many messages that was.

    Pauses are checked again before any of it is delivered.
    """
    return set_delay(tx, "none", messages.c.delay == delay)


def lift_loop(tx: Transaction, sender: SessionId, recipient: SessionId) -> None:
    """Free the mail that the loop breaker holds on this route, with its count started afresh."""
    route = (messages.c.sender == sender, messages.c.recipient == recipient)
    set_delay(tx, "none", messages.c.delay == "loop", *route, trail=None)


class Lane(NamedTuple):
    """The paused messages with one sender, recipient and domain, which the same pauses hold."""

    sender: SessionId
    recipient: SessionId
    domain: str | None
    first: int
    """The `seq` of the first message, as `last` is that of the last."""
    last: int
    waker: int | None
    """The `seq` of the last message that should wake an offline recipient, if any should."""

    @property
    def conditions(self) -> tuple[ColumnElement[bool], ...]:
        """SQL conditions for the messages in the lane's range, whatever their status now."""
        return (
            messages.c.sender == self.sender,
            messages.c.recipient == self.recipient,
            messages.c.domain == self.domain,
            messages.c.seq.between(self.first, self.last),
        )


def paused_lanes(tx: Transaction) -> list[Lane]:
    """Return all the mail that pauses hold, grouped into lanes."""
    route = (messages.c.sender, messages.c.recipient, messages.c.domain)
    wakes_offline_recipient = messages.c.wakes & (
        messages.c.resumes | (messages.c.channel == "domain")
    )
    first_and_last = (func.min(messages.c.seq), func.max(messages.c.seq))
    waker = func.max(case((wakes_offline_recipient, messages.c.seq)))
    query = select(*route, *first_and_last, waker).group_by(*route)
    held = (messages.c.status == "pending", messages.c.delay == "pause")
    return [Lane._make(row) for row in tx.execute(query.where(*held))]


def release(tx: Transaction, lane: Lane) -> None:
    """Put a lane's paused mail back in line."""
    set_delay(tx, "none", messages.c.delay == "pause", *lane.conditions)


def tally(tx: Transaction, lane: Lane) -> Counter[Status]:
    """Count a lane's messages by status."""
    query = select(messages.c.status, func.count().label("size")).where(*lane.conditions)
    return Counter({row.status: row.size for row in tx.execute(query.group_by(messages.c.status))})


def keep_from_starting_turn(tx: Transaction, recipient: SessionId) -> None:
    """Keep the recipient's mail that is in line now from starting a turn, as after a Stop."""
    in_line = (messages.c.status == "pending", _TO, messages.c.delay == "none")
    tx.execute(messages.update().where(*in_line).values(wakes=False), {"to": recipient})


def _select(tx: Transaction, query: Select[Any], **parameters: object) -> list[Message]:
    return [Message(**row) for row in tx.execute(query, parameters).mappings()]


def find(tx: Transaction, message_id: str) -> Message | None:
    return next(iter(_select(tx, _BY_ID, id=message_id)), None)


def get(tx: Transaction, message_id: str) -> Message:
    message = find(tx, message_id)
    if message is None:
        raise Refusal(
            "not-found",
            with_advice(
                _("There is no message {id}.", id=repr(message_id)), _("Try message_status.")
            ),
        )
    return message


def handed_over(tx: Transaction, recipient: SessionId) -> list[Message]:
    """Return the unread messages that the recipient's host has been given, oldest first."""
    return sorted(_select(tx, _WITH_HOST, to=recipient), key=lambda message: message.seq)


def oldest_pending(
    tx: Transaction, recipient: SessionId, most: int, delay: Delay = "none"
) -> list[Message]:
    """Return the recipient's oldest pending messages with this delay, up to `most`."""
    return _select(tx, _NEXT, to=recipient, delay=delay, most=most)


def starts_turn(tx: Transaction, recipient: SessionId, *, loaded: bool) -> bool:
    """Say whether the recipient has unread mail that will start a turn.

    If the recipient is not `loaded`, only mail that resumes it counts.
    """
    return tx.execute(_WAKING if loaded else _RESUMING, {"to": recipient}).first() is not None


def unread_count(tx: Transaction, recipient: SessionId) -> int:
    rows = tx.rows(_UNREAD, to=recipient)
    return rows[0]["unread"] if rows else 0


def count_pending(tx: Transaction, recipient: SessionId) -> int:
    """Count the recipient's pending messages, including delayed ones."""
    return unread_count(tx, recipient) - count(tx, HANDED_OVER, recipient=recipient)


def unread_counts(tx: Transaction) -> dict[SessionId, int]:
    rows = tx.execute(select(mailboxes).where(mailboxes.c.unread > 0))
    return {row.recipient: row.unread for row in rows}


def recipients_to_visit(tx: Transaction, loaded: list[SessionId]) -> dict[SessionId, bool]:
    """Return the recipients with undelayed unread mail, and whether each has any undelivered.

    It looks only at the loaded sessions, their subagents, and sessions whose mail is with a host.
    Reading every mailbox would be too slow, since their number only grows and this runs every few
    seconds.
    """
    rows = tx.execute(_recipients_query(), {"loaded": loaded})
    return {row.recipient: bool(row.on_its_way) for row in rows}


@cache
def _recipients_query() -> Executable:
    loaded: BindParameter[list[SessionId]] = bindparam("loaded", expanding=True)
    candidates = union(
        select(mailboxes.c.recipient).where(mailboxes.c.recipient.in_(loaded)),
        select(sessions.c.id).where(sessions.c.parent.in_(loaded)),
        select(messages.c.recipient).where(messages.c.status.in_(HANDED_OVER)),
    )

    def has(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
        return exists().where(messages.c.recipient == mailboxes.c.recipient, *conditions)

    in_line = has(messages.c.status == "pending", messages.c.delay == "none")
    # Mail that is "delivered" is in the inbox already, and mail that is on its way is not yet.
    on_its_way = in_line | has(messages.c.status == "delivering")
    return select(mailboxes.c.recipient, on_its_way.label("on_its_way")).where(
        mailboxes.c.recipient.in_(candidates),
        mailboxes.c.unread > 0,
        on_its_way | has(messages.c.status == "delivered"),
    )


def _filters(
    statuses: Iterable[Status] | None, equal: dict[str, object]
) -> Iterator[ColumnElement[bool]]:
    if statuses is not None:
        yield messages.c.status.in_(statuses)
    yield from (messages.c[name] == value for name, value in equal.items() if value is not None)


def matching(
    tx: Transaction, statuses: Iterable[Status] | None, **equal: object
) -> Iterator[Message]:
    """Yield the messages with these statuses and column values, oldest first. None means any."""
    query = select(messages).where(*_filters(statuses, equal)).order_by(messages.c.seq)
    with closing(tx.execute(query)) as rows:
        yield from (Message(**row) for row in rows.mappings())


def recent(
    tx: Transaction,
    limit: int,
    statuses: Iterable[Status] | None = None,
    skip: int = 0,
    where: Iterable[ColumnElement[bool]] = (),
    **equal: object,
) -> list[Message]:
    """Return the messages with these statuses and column values, newest first. None means any."""
    chosen = (*_filters(statuses, equal), *where)
    # Sorting ids alone spares the database from reading every matching body.
    seqs = (
        select(messages.c.seq)
        .where(*chosen)
        .order_by(messages.c.seq.desc())
        .limit(limit)
        .offset(skip)
    )
    query = select(messages).where(messages.c.seq.in_(tx.execute(seqs).scalars().all()))
    return _select(tx, query.order_by(messages.c.seq.desc()))


def unread_since(tx: Transaction, before: int, limit: int) -> list[Message]:
    """Return up to `limit` messages that were sent before that time and are still unread."""
    old = (messages.c.status.in_(UNREAD), messages.c.created_at < before)
    return _select(tx, select(messages).where(*old).limit(limit))


def count(tx: Transaction, statuses: Iterable[Status] | None, **equal: object) -> int:
    query = select(func.count()).select_from(messages).where(*_filters(statuses, equal))
    return int(tx.execute(query).scalar_one())


def prune(tx: Transaction, before: int) -> int:
    """Delete a batch of read, withdrawn or failed messages older than `before`. Return how many."""
    settled = (messages.c.status.not_in(UNREAD), messages.c.changed_at <= before)
    batch = select(messages.c.seq).where(*settled).limit(_ROWS_PER_PRUNE)
    return tx.execute(messages.delete().where(messages.c.seq.in_(batch))).rowcount
