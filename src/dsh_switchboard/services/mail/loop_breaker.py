"""The loop breaker: sessions that only pass mail round stop waking each other.

A message inherits the trail of the last one that its sender read, with one more mark for the
sender. Any other work starts a new trail. So a trail grows only along a chain of sessions that do
nothing else, and the marks count the laps of a ring of any length.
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
_MATCHES = (
    messages.c.status == bindparam("status"),
    messages.c.recipient == bindparam("to"),
    messages.c.delay == bindparam("delay"),
)
_NEWEST = select(messages.c.seq, messages.c.trail).where(*_MATCHES).order_by(messages.c.seq.desc())
_LAST = _NEWEST.limit(literal_column("1")).offset(literal_column("0"))
_LAST_FROM = _LAST.where(messages.c.sender == bindparam("sender"))


class Verdict(NamedTuple):
    trail: dict[str, int]
    looping: bool


def judge(tx: Transaction, draft: Draft, work: int | None, laps: int) -> Verdict:
    """Say whether this message would go round more than `laps` times. `work` is `Call.work`."""
    sender = draft.sender
    recipient = draft.recipient
    inherited = _inherited(tx, sender, work)
    trail = Counter(inherited) + Counter([sender])
    # A message to somebody outside the ring, such as a report of its result, is no lap.
    looping = trail[sender] > laps and trail[recipient] >= laps
    if _is_held(tx, recipient, sender):
        if inherited is not None:
            return Verdict(trail, True)
        queue.lift_loop(tx, recipient, sender)
    if not looping and _is_held(tx, sender, recipient):
        queue.lift_loop(tx, sender, recipient)  # Or this message would overtake them.
    return Verdict(trail, looping)


def _inherited(tx: Transaction, sender: SessionId, work: int | None) -> dict[str, int] | None:
    """The trail that the sender's next message continues. None if it has worked meanwhile."""
    marks = tx.rows(_MARK, id=sender)
    read = tx.rows(_LAST, status="read", to=sender, delay="none")
    last_read = read[0]["seq"] if read else 0
    worked = work is None or bool(marks and marks[0]["work"] != work)
    if work is not None and (worked or not marks):
        mark = {"work": work, "last_read": last_read if worked else 0}
        tx.upsert(work_marks, {"session": sender}, mark)
    if worked:
        return None
    is_new = last_read > (marks[0]["last_read"] if marks else 0)
    return (read[0]["trail"] or {}) if is_new else {}


def _is_held(tx: Transaction, sender: SessionId, recipient: SessionId) -> bool:
    return bool(tx.rows(_LAST_FROM, status="pending", to=recipient, delay="loop", sender=sender))


def reset(tx: Transaction, session_id: SessionId) -> None:
    """A person is watching this session, so the rings that it is in start afresh."""
    route = (messages.c.sender, messages.c.recipient)
    held = (messages.c.status == "pending", messages.c.delay == "loop")
    rows = tx.execute(select(*route, messages.c.trail).where(*held)).all()
    involved = [
        row for row in rows if session_id in (row.sender, row.recipient, *(row.trail or ()))
    ]
    for sender, recipient in {(row.sender, row.recipient) for row in involved}:
        queue.lift_loop(tx, sender, recipient)
