"""The types of ids, and functions that make and shorten them."""

import secrets
from typing import NewType

SessionId = NewType("SessionId", str)
MessageId = NewType("MessageId", str)
ProcessId = NewType("ProcessId", str)
DomainKey = NewType("DomainKey", str)
"""A domain's name in the form in which it is stored: `name`, or `project:name`."""

# The person and Switchboard itself can send mail too, so each has an id like a session's.
PERSON = SessionId("person")
SWITCHBOARD = SessionId("switchboard")
PEER_PREFIX = "peer-"
SHORT_PREFIX = "sess-"


def new_id(prefix: str, random_bytes: int = 8) -> str:
    return f"{prefix}-{secrets.token_hex(random_bytes)}"


def short_id(session_id: str) -> str:
    """Return the short form of a session's id, which people read and type.

    The ids of the person, Switchboard and peers are short already.
    """
    if session_id in (PERSON, SWITCHBOARD) or session_id.startswith(PEER_PREFIX):
        return session_id
    return SHORT_PREFIX + session_id.removeprefix("session-")[:8]
