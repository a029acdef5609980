"""The loop breaker: two sessions that only answer each other stop waking each other."""

from sqlalchemy import and_, bindparam, or_, select

from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.services.delivery import queue
from dsh_switchboard.services.delivery.message import UNREAD, Draft
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import exchanges

_PAIR = and_(exchanges.c.first == bindparam("a"), exchanges.c.second == bindparam("b"))
_GET = select(exchanges).where(_PAIR)
_SET = exchanges.update().where(_PAIR)


def is_looping(
    tx: Transaction, draft: Draft, message_id: MessageId, work: int | None, round_trips: int
) -> bool:
    """Count this message, and say whether the pair has passed `round_trips` with no other work.

    A turn is a run of messages from one speaker. The other's message opens a new turn only if it
    has read the opener of this one: mail that merely crosses is no answer.
    """
    first, second = sorted((draft.sender, draft.recipient))
    own_work = "first_work" if draft.sender == first else "second_work"
    rows = tx.look_up(_GET, a=first, b=second)
    new_turn: dict[str, object] = {"speaker": draft.sender, "opener": message_id, own_work: work}
    if not rows:
        tx.execute(exchanges.insert(), {"first": first, "second": second, "turns": 1, **new_turn})
        return False
    row = rows[0]
    turns: int = row["turns"]
    changes: dict[str, object] = {}
    if work is None or row[own_work] not in (None, work):
        if turns > 2 * round_trips:
            queue.lift(tx, "loop", (first, second))
        turns, changes = 1, new_turn
    elif row["speaker"] != draft.sender and _was_read(tx, row["opener"]):
        turns, changes = turns + 1, new_turn
    elif row[own_work] is None:
        changes = {own_work: work}
    if changes:
        tx.execute(_SET, {"a": first, "b": second, "turns": turns, **changes})
    return turns > 2 * round_trips


def _was_read(tx: Transaction, message_id: MessageId) -> bool:
    message = queue.find(tx, message_id)
    return message is None or message.status not in UNREAD


def reset(tx: Transaction, session_id: SessionId) -> None:
    """A person is watching this session, so its exchanges start afresh."""
    involved = or_(exchanges.c.first == session_id, exchanges.c.second == session_id)
    for pair in tx.execute(select(exchanges).where(involved, exchanges.c.turns > 2)).all():
        queue.lift(tx, "loop", (pair.first, pair.second))
    tx.execute(exchanges.delete().where(involved))
