"""The five states, derived from presence, pauses and release. None of them is stored."""

from typing import Literal

from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.holds.pauses import Hit

StateCode = Literal[
    "online-active", "online-paused", "offline-active", "offline-paused", "terminated"
]
NAMES: dict[StateCode, str] = {
    "online-active": "在线·活动",
    "online-paused": "在线·已暂停",
    "offline-active": "离线·活动",
    "offline-paused": "离线·已暂停",
    "terminated": "已终结",
}

# dsh-domain-bridge reported how it rebuilt a woken session. dsh restores it whole, from its log.
WAKE_WIRING = {"agentOptions": "session-header", "setup": "applied", "setupError": None}


class StateKeys(pauses.PauseKeys):
    derived_state: str | None = None
    state_code: StateCode | None = None


def code_of(online: bool | None, hits: list[Hit]) -> StateCode:
    """`online` is None for a domain that was released."""
    if online is None:
        return "terminated"
    if online:
        return "online-paused" if hits else "online-active"
    return "offline-paused" if hits else "offline-active"


def keys_for(online: bool | None, hits: list[Hit]) -> dict[str, object]:
    """The values of `StateKeys`."""
    code = code_of(online, hits)
    return {"derived_state": NAMES[code], "state_code": code, **pauses.keys_for(hits)}
