"""Pauses, which hold mail, and holds, which stop sessions."""

from dsh_switchboard.services.pauses.holds import Hold, Holds
from dsh_switchboard.services.pauses.scopes import (
    GLOBAL_KEY,
    Hit,
    Pause,
    PauseKeys,
    Pauses,
    Scope,
    describe,
    keys_for,
    put,
    refusal,
    remove,
    require_unpaused,
    scopes_of,
    unresolved,
)

__all__ = [
    "GLOBAL_KEY",
    "Hit",
    "Hold",
    "Holds",
    "Pause",
    "PauseKeys",
    "Pauses",
    "Scope",
    "describe",
    "keys_for",
    "put",
    "refusal",
    "remove",
    "require_unpaused",
    "scopes_of",
    "unresolved",
]
