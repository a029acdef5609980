"""Lets a sender wait briefly for its message to arrive, so that its receipt can say so."""

from contextlib import suppress

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.mail import queue, reservations
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.services.mail.posting import Posted
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Store, Transaction

HAND_OVER_SECONDS = 5


async def wait_if_expected(store: Store, posted: Posted, *, expected: bool) -> Message:
    """Return the posted message, after a short wait for its arrival if that is likely soon.

    `expected` says that the recipient is loaded or is being woken. Even then there is no wait if
    the message is delayed, or stands behind more mail than a host takes at once.
    """
    will_not_arrive_at_once = bool(posted.note)
    if not expected or will_not_arrive_at_once or posted.ahead >= reservations.WINDOW:
        return posted.message
    return await wait_for(store, posted.message)


def _is_on_its_way(tx: Transaction, message: Message) -> bool:
    """Say whether a message has yet to reach the host, with nothing in its way."""
    if message.status == "delivering":
        # A message with a batch id was fetched by its recipient's tool call, so it has arrived.
        return not message.batch
    if message.status != "pending" or message.delay != "none":
        return False
    recipient = roster.find(tx, message.recipient)
    is_held = message.wakes and recipient and Holds(tx).on_any_turn(recipient)
    return not is_held


async def wait_for(store: Store, message: Message) -> Message:
    """Wait briefly until the message has arrived, failed or been delayed, and return its state.

    If the time runs out, the result is the message as it was given.
    """

    def settled(tx: Transaction) -> Message | None:
        current = queue.get(tx, message.id)
        return None if _is_on_its_way(tx, current) else current

    topic = f"mail:{message.recipient}"
    # The message is stored, so its sender must hear that even if the store fails now.
    with suppress(SwitchboardError):
        return await store.wait_for(settled, topic, seconds=HAND_OVER_SECONDS) or message
    return message
