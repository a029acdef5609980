"""Identifiers, and the two senders that are not sessions."""

import secrets
from typing import NewType

SessionId = NewType("SessionId", str)
MessageId = NewType("MessageId", str)
ProcessId = NewType("ProcessId", str)
DomainKey = NewType("DomainKey", str)

PERSON = SessionId("person")
SWITCHBOARD = SessionId("switchboard")
PEER_PREFIX = "peer-"


def new_id(prefix: str, random_bytes: int = 8) -> str:
    return f"{prefix}-{secrets.token_hex(random_bytes)}"


def short_id(session_id: str) -> str:
    """The form that people type. The person, Switchboard and peers already have short names."""
    if session_id in (PERSON, SWITCHBOARD) or session_id.startswith(PEER_PREFIX):
        return session_id
    return "sess-" + session_id.removeprefix("session-")[:8]
