"""Puts mail into a tool's result, in pages so small that the caller's host will not cut them."""

from pydantic import Field

from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.core.receipts import (
    PAGE_LIMIT,
    Receipt,
    Size,
    bytes_of,
    leading,
    page_of,
    size_of,
)
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import envelope
from dsh_switchboard.services.mail.delivery import Delivery
from dsh_switchboard.services.mail.message import Message

# Codex cuts the middle out of a result over 12 KB, if it does not know the model.
_PEER_PAGE_BYTES = 9000
_BYTES_FOR_OTHER_KEYS = 1000
"""The part of a peer's page that is left for all but the message's text."""
GOES_ON = "The message goes on: call mailbox_check with its id, and nextOffset as offset."
"""The note for a result that holds only part of a message."""


class Item(Receipt):
    """A message, or part of one, in a tool's result."""

    id: MessageId
    from_: SessionId = Field(serialization_alias="from")
    from_name: str | None
    to: SessionId
    text: str
    ts: int
    """When the message was sent, in milliseconds since the epoch."""
    next_offset: int | None = None
    """Where the rest of the text starts, if it did not all fit."""


def _page_limit(call: Call) -> tuple[int, Size]:
    """Return the size of the caller's page, and the function that measures text against it."""
    return (_PEER_PAGE_BYTES, bytes_of) if call.role == "peer" else (PAGE_LIMIT, size_of)


def item_of(call: Call, message: Message, now: int, offset: int = 0) -> Item:
    """Return as much of a message, from `offset` on, as one result can hold."""
    # The header tells the message's age, which changes between calls. So only the first part
    # shows it, and offsets count in the text without it.
    without_age = envelope.wrap(message, message.created_at)
    whole = envelope.wrap(message, now) if offset == 0 else without_age
    age_length = len(whole) - len(without_age)
    limit, size = _page_limit(call)
    if call.role == "peer":
        limit -= _BYTES_FOR_OTHER_KEYS
    text = leading(whole[offset:], limit, size)
    name = message.sender_name
    item = Item(
        id=message.id,
        from_=message.sender,
        from_name=one_line(name, 200) if name else name,
        to=message.recipient,
        text=text,
        ts=message.created_at,
    )
    if offset + len(text) < len(whole):
        item.next_offset = offset + len(text) - age_length
    return item


async def take(
    call: Call, seconds: float = 0, only: MessageId | None = None
) -> tuple[str, list[Item]]:
    """Take a page of the caller's mail, and return it with the batch id that the result needs.

    It waits up to `seconds` for mail. With `only`, it takes just that message.
    """
    items: list[Item] = []

    def choose(ready: list[Message], now: int) -> list[Message]:
        """Return the messages that fit in a page, and leave their items in `items`."""
        if only is not None:
            ready = [each for each in ready if each.id == only]
        items[:] = page_of((item_of(call, each, now) for each in ready), *_page_limit(call))
        return ready[: len(items)]

    batch = await call.hub.get(Delivery).collect(call.session_id, choose, seconds)
    return batch, items
