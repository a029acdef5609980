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
    """The message once its host has it. Waits briefly, and only if that is `expected` soon."""
    if not expected or posted.note or posted.ahead >= reservations.WINDOW:
        return posted.message
    return await wait_for(store, posted.message)


async def wait_for(store: Store, message: Message) -> Message:
    def moved_on(tx: Transaction) -> Message | None:
        now = queue.get(tx, message.id)
        on_its_way = now.status == "delivering" and not now.batch
        if (now.status, now.delay) == ("pending", "none"):
            recipient = roster.find(tx, now.recipient)
            on_its_way = not (now.wakes and recipient and Holds(tx).on_any_turn(recipient))
        return None if on_its_way else now

    topic = f"mail:{message.recipient}"
    # The message is stored, so its sender must hear that even if the store fails now.
    with suppress(SwitchboardError):
        return await store.wait_for(moved_on, topic, seconds=HAND_OVER_SECONDS) or message
    return message
