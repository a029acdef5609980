"""Saving which caps mail has carried into each turn, as the shim reports them.

`money.turn_caps` explains carried caps, and stores them.
"""

from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.host.holds import TurnCapsChanged
from dsh_switchboard.host.sessions import SessionLoaded
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.money import caps, turn_caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction


async def turn_changed(hub: Hub, event: TurnCapsChanged) -> None:
    await hub.store.write(turn_caps.put, event.session_id, event.caps)


async def session_loaded(hub: Hub, event: SessionLoaded) -> None:
    """Clear a session's carried caps, since the shim starts with none and reports only changes."""
    if await hub.store.read(turn_caps.of, event.session.id):
        await hub.store.write(turn_caps.put, event.session.id, None)


async def catch_up(hub: Hub) -> None:
    """Ask the shim for each turn's carried caps, since events are lost while no sidecar runs."""

    def save(tx: Transaction, process: ProcessId, found: dict[SessionId, list[str]]) -> None:
        for session in roster.held_by(tx, process):
            turn_caps.put(tx, session.id, found.get(session.id))

    if await hub.store.read(caps.everything):
        await hub.store.write(save, hub.process.id, await hub.host.holds.turn_caps())
