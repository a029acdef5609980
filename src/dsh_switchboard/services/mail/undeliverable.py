"""Builds the failure that a mail tool reports if its message is lost before the call returns."""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _
from dsh_switchboard.services.mail.message import Message


def is_lost(message: Message) -> bool:
    return message.status in ("failed", "withdrawn")


def refusal(message: Message, receipt: dict[str, object]) -> Refusal:
    """Return the `undeliverable` refusal, with the keys of the receipt that it replaces."""
    why = message.reason or message.status
    return Refusal(
        "undeliverable",
        _(
            "The message to {recipient} will not arrive ({why}). It is not queued.",
            recipient=message.recipient,
            why=why,
        ),
        **receipt | {"message_id": message.id, "status": message.status},
    )
