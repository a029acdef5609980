"""Halts: pauses that also stop running sessions, and the word that lets them go on."""

from sqlalchemy import select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.holds import TurnHeld
from dsh_switchboard.host.sessions import HostStarted, SessionLoaded
from dsh_switchboard.services.delivery import posting
from dsh_switchboard.services.hub import Feature, Hub
from dsh_switchboard.services.pauses import Pauses
from dsh_switchboard.services.presence import roster
from dsh_switchboard.services.presence.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import interruptions

TOPIC = "holds"
"""Notify this after ending a hold of another kind, so that its sessions go on."""

_RECHECK_SECONDS = 30
_GO_ON = "The hold that stopped your turn has ended. Carry on with what you were doing."


def interrupted(tx: Transaction) -> list[Session]:
    """The sessions that a hold stopped in mid-turn, and that have not been told to go on."""
    ids = tx.execute(select(interruptions.c.session)).scalars()
    return list(roster.by_ids(tx, ids).values())


def forget(tx: Transaction, sessions: list[SessionId]) -> None:
    """These sessions were stopped for good, so no resume may tell them to go on."""
    tx.execute(interruptions.delete().where(interruptions.c.session.in_(sessions)))


def _halts(tx: Transaction, hub: Hub) -> tuple[list[SessionId], list[SessionId]]:
    in_force = Pauses(tx)
    held, parents = [], []
    if any(pause.halt for pause in in_force.by_place.values()):
        for session in roster.held_by(tx, hub.process.id):
            halts = (
                in_force.by_place[hit.scope, hit.key]
                for hit in in_force.around(session)
                if hit.halt
            )
            setters = {pause.halted_by for pause in halts}
            if setters - {session.id}:
                held.append(session.id)
            elif setters:
                parents.append(session.id)
    return held, parents


async def apply(hub: Hub) -> None:
    """Give this process's host the halts that are in force."""
    if hub.process.home is not None:
        async with hub.pushing:
            await hub.host.holds.halt(*await hub.store.read(_halts, hub))


async def _let_go(hub: Hub) -> None:
    def waiting_here(tx: Transaction) -> list[Session]:
        stopped = interrupted(tx)
        here = {session.id for session in roster.held_by(tx, hub.process.id)} if stopped else ()
        return [each for each in stopped if each.id in here or each.parent in here]

    def tell(tx: Transaction, free: list[SessionId]) -> None:
        for session_id in free:
            this = interruptions.c.session == session_id
            if tx.execute(interruptions.delete().where(this)).rowcount:
                posting.notify(tx, session_id, _GO_ON, wakes=True, tag=TOPIC)

    if sessions := await hub.store.read(waiting_here):
        ids = [session.id for session in sessions]
        held = await hub.host.holds.among(ids, [session.parent for session in sessions])
        await hub.store.write(
            tell, [id_ for id_, still in zip(ids, held, strict=True) if not still]
        )


async def _follow(hub: Hub) -> None:
    if hub.process.home is None:
        return
    with hub.store.feed.subscribe("pauses", "domains", "roster", TOPIC) as changes:
        topics: set[str] = set()
        while True:
            await hub.events.caught_up()
            await apply(hub)
            await _let_go(hub)
            if topics - {"roster"}:
                await hub.courier.sweep()
            topics = await changes.wait(_RECHECK_SECONDS)


async def _turn_held(hub: Hub, event: TurnHeld) -> None:
    def remember(tx: Transaction) -> None:
        tx.upsert(interruptions, {"session": event.session_id}, {"at": tx.now})
        tx.notify(TOPIC)

    await hub.store.write(remember)


async def _apply_at_once(hub: Hub, event: HostStarted | SessionLoaded) -> None:
    await apply(hub)


SERVICE = Feature(
    handlers={HostStarted: _apply_at_once, SessionLoaded: _apply_at_once, TurnHeld: _turn_held},
    tasks=[_follow],
)
