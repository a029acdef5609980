"""Stops sessions that do nothing but answer each other from waking each other for ever.

Each message has a trail, which counts how often each session has passed the exchange on. A new
message inherits the trail of the last one that its sender read, and adds one for the sender. If the
sender has done other work in between, it starts an empty trail instead. So the counts are the laps
that the exchange has made round a pair of sessions, or a ring of any length. After too many laps, a
message is stored with the delay `loop` and wakes no one.
"""

from collections import Counter
from typing import NamedTuple

from sqlalchemy import bindparam, literal_column, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import Draft
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import messages, work_marks

_MARK = select(work_marks).where(work_marks.c.session == bindparam("id"))
_BY_STATUS_RECIPIENT_AND_DELAY = (
    messages.c.status == bindparam("status"),
    messages.c.recipient == bindparam("to"),
    messages.c.delay == bindparam("delay"),
)
_NEWEST = (
    select(messages.c.seq, messages.c.trail)
    .where(*_BY_STATUS_RECIPIENT_AND_DELAY)
    .order_by(messages.c.seq.desc())
)
# This runs at each send, so for speed the limit and the offset are literals, not parameters.
_LAST = _NEWEST.limit(literal_column("1")).offset(literal_column("0"))
_LAST_FROM = _LAST.where(messages.c.sender == bindparam("sender"))


class Verdict(NamedTuple):
    """A new message's trail, and whether the message must be held as part of a loop."""

    trail: dict[str, int]
    looping: bool


def judge(tx: Transaction, draft: Draft, work: int | None, lap_limit: int) -> Verdict:
    """Work out a message's trail, and whether it has gone round more than `lap_limit` times.

    `work` is a number that changes whenever the sender does anything but exchange mail. If the
    message shows that a loop has ended, the mail held between the two sessions is freed.
    """
    sender = draft.sender
    recipient = draft.recipient
    inherited = _inherited(tx, sender, work)
    trail = Counter(inherited) + Counter([sender])
    # The recipient must have gone round too, so a report to somebody outside the ring is not held.
    looping = trail[sender] > lap_limit and trail[recipient] >= lap_limit
    # While mail in the other direction is held, only other work by the sender ends the loop.
    if _is_held(tx, recipient, sender):
        has_worked = inherited is None
        if not has_worked:
            return Verdict(trail, looping=True)
        queue.lift_loop(tx, recipient, sender)
    if not looping and _is_held(tx, sender, recipient):
        queue.lift_loop(tx, sender, recipient)  # Otherwise this message would overtake that mail.
    return Verdict(trail, looping)


def _inherited(tx: Transaction, sender: SessionId, work: int | None) -> dict[str, int] | None:
    """Return the trail that the sender's next message continues, or None if it has worked since.

    The sender's row in `work_marks` holds its last known `work`, and the last message that it had
    read by then. Only a message that it read later passes its trail on.
    """
    if work is None:
        return None  # The sender's client does not report its work, so assume that it has worked.
    marks = tx.rows(_MARK, id=sender)
    read = tx.rows(_LAST, status="read", to=sender, delay="none")
    last_read = read[0]["seq"] if read else 0
    if not marks:
        tx.upsert(work_marks, {"session": sender}, {"work": work, "last_read": 0})
    elif marks[0]["work"] != work:
        tx.upsert(work_marks, {"session": sender}, {"work": work, "last_read": last_read})
        return None
    read_before_work = marks[0]["last_read"] if marks else 0
    if last_read > read_before_work:
        return read[0]["trail"] or {}
    return {}


def _is_held(tx: Transaction, sender: SessionId, recipient: SessionId) -> bool:
    """Say whether the loop breaker holds any mail from this sender to this recipient."""
    return bool(tx.rows(_LAST_FROM, status="pending", to=recipient, delay="loop", sender=sender))


def reset(tx: Transaction, session_id: SessionId) -> None:
    """Free the held mail of every loop that a session is in, because the person has prompted it."""
    route = (messages.c.sender, messages.c.recipient)
    held = (messages.c.status == "pending", messages.c.delay == "loop")
    rows = tx.execute(select(*route, messages.c.trail).where(*held)).all()
    involved = [
        row for row in rows if session_id in (row.sender, row.recipient, *(row.trail or ()))
    ]
    for sender, recipient in {(row.sender, row.recipient) for row in involved}:
        queue.lift_loop(tx, sender, recipient)
