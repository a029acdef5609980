"""What a sending tool answers when its message has failed before the call returns."""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.mail.message import Message


def is_lost(message: Message) -> bool:
    return message.status in ("failed", "withdrawn")


def refusal(message: Message, receipt: dict[str, object]) -> Refusal:
    """The call's failure. It keeps the keys of `receipt`, which the call would have returned."""
    why = message.reason or message.status
    return Refusal(
        "undeliverable",
        f"The message to {message.recipient} will not arrive ({why}). It is not queued.",
        **receipt | {"message_id": message.id, "status": message.status},
    )
