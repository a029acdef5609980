"""Keeps the store in step with the caps that follow mail: see `usage.turn_caps`."""

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.host.holds import TurnCapsChanged
from dsh_switchboard.host.sessions import SessionLoaded
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import capped_mail
from dsh_switchboard.services.money import caps, turn_caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

RECHECK_SECONDS = 30


async def turn_changed(hub: Hub, event: TurnCapsChanged) -> None:
    await hub.store.write(turn_caps.put, event.session_id, event.caps)


async def session_loaded(hub: Hub, event: SessionLoaded) -> None:
    """The host starts a session with no carried caps, and reports only changes from there."""
    if await hub.store.read(turn_caps.of, event.session.id):
        await hub.store.write(turn_caps.put, event.session.id, None)


async def catch_up(hub: Hub) -> None:
    """Ask the host for each turn's caps, since events are lost while no sidecar runs."""

    def save(tx: Transaction, process: ProcessId, found: dict[SessionId, list[str]]) -> None:
        for session in roster.held_by(tx, process):
            turn_caps.put(tx, session.id, found.get(session.id))

    if await hub.store.read(caps.everything):
        await hub.store.write(save, hub.process.id, await hub.host.holds.turn_caps())


def seconds_to_recheck(tx: Transaction) -> float:
    """A cap's new period begins with no change in the store."""
    ends = ((cap.until - tx.now) / SECOND_MS for cap in caps.everything(tx) if cap.until)
    return min((RECHECK_SECONDS, *ends))


async def release_in_new_periods(hub: Hub) -> None:
    """Let the mail go that waited for a cap to begin a new period."""
    with hub.store.feed.subscribe("caps") as changes:
        periods: list[int] = []
        while True:
            now = [cap.since for cap in await hub.store.read(caps.everything) if cap.per]
            if now != periods:
                await hub.store.write(capped_mail.release)
            periods = now
            await changes.wait(await hub.store.read(seconds_to_recheck))
