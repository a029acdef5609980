"""Holds back mail that was sent under a spending cap which has been reached.

A message carries its sender's caps, and a turn that it starts is under them. If one is reached,
that turn could make no request, and would only block the recipient's own work. So the message is
set aside, and the recipient's other mail passes it.
"""

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.services.mail import owed_wakes, queue
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.store import Transaction


def set_aside(tx: Transaction, candidates: list[Message]) -> bool:
    """Delay the messages that carry a reached cap, and say whether there were any."""
    capped = [
        each
        for each in candidates
        if each.delay == "none" and turn_caps.reached(tx, each.recipient, each.caps)
    ]
    queue.change(tx, capped, delay="cap")
    return bool(capped)


def release(tx: Transaction) -> None:
    """Put mail back in line if its caps are no longer reached.

    Call this when a cap has been raised or removed, or has begun a new period.
    """
    waiting = list(queue.matching(tx, ["pending"], delay="cap"))
    if freed := [each for each in waiting if not turn_caps.reached(tx, each.recipient, each.caps)]:
        queue.change(tx, freed, delay="none")
        tx.notify(owed_wakes.TOPIC)  # A wake that waited for this mail can now go ahead.


def review_for_peer(tx: Transaction, peer_id: SessionId) -> list[Message]:
    """Set a peer's capped mail aside, and return its mail that may start a turn.

    A dsh session needs no such call, since its mail is reviewed as it is handed over.
    """

    def in_line() -> list[Message]:
        return list(queue.matching(tx, ["pending"], recipient=peer_id, delay="none"))

    set_aside(tx, in_line())
    return [each for each in in_line() if each.wakes]


def begin_peer_turn(tx: Transaction, peer_id: SessionId, *, by_mail: bool) -> None:
    """Put a peer's new turn under the caps of the mail that starts it, or else under none."""
    waking = review_for_peer(tx, peer_id) if by_mail else []
    turn_caps.put(tx, peer_id, turn_caps.union(*(each.caps for each in waking)))
