"""The five states in which a domain or a session is reported.

A state is not stored. It is derived from whether the owner is online, whether a pause applies, and
whether the domain was released.
"""

from typing import Literal

from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.holds.pauses import ApplicablePause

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
"""Each state's name in dsh-domain-bridge, the plugin that these tools replace. Programs read it."""

# dsh-domain-bridge reported in these keys how it had rebuilt a woken session. The values are now
# always the same, since dsh restores a session whole from its log.
WAKE_WIRING = {"agentOptions": "session-header", "setup": "applied", "setupError": None}


class StateKeys(pauses.PauseKeys):
    """The keys that give a state, and the pauses behind it, in a receipt."""

    derived_state: str | None = None
    """The Chinese name of `state_code`, from `NAMES`."""
    state_code: StateCode | None = None


def code_of(online: bool | None, applicable: list[ApplicablePause]) -> StateCode:
    """Return the state, given the pauses that apply. `online` is None for a released domain."""
    if online is None:
        return "terminated"
    if online:
        return "online-paused" if applicable else "online-active"
    return "offline-paused" if applicable else "offline-active"


def keys_for(online: bool | None, applicable: list[ApplicablePause]) -> dict[str, object]:
    """Return the values for the fields of `StateKeys`."""
    code = code_of(online, applicable)
    return {"derived_state": NAMES[code], "state_code": code, **pauses.keys_for(applicable)}
