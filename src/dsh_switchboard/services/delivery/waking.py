"""Loading an offline session, within the wake limit."""

from sqlalchemy import func, select

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.host.sessions import Woken
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.presence import mirror, roster
from dsh_switchboard.services.presence.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import wakes

WAKES_PER_MINUTE = 3


def reserve(tx: Transaction, call: Call, target: Session) -> None:
    """Count one wake of the target, or refuse it. A person is never refused."""
    if call.role == "person":
        return
    if call.role == "subagent":
        raise Refusal("restricted", "A subagent cannot wake sessions. Send without wake.")
    tx.execute(wakes.delete().where(wakes.c.at <= tx.now - MINUTE_MS))
    recent = select(func.count()).where(wakes.c.session == target.id)
    if tx.execute(recent).scalar_one() >= WAKES_PER_MINUTE:
        raise Refusal(
            "wake-rate-limited",
            f"{target.id} was woken {WAKES_PER_MINUTE} times in the last 60 s. "
            "Wait, or send without wake.",
        )
    tx.execute(wakes.insert(), {"session": target.id, "at": tx.now})


async def wake(hub: Hub, target: Session) -> Woken | None:
    """Load the session, or a subagent's top-level session, from which mail then resumes it."""
    root = (await hub.store.read(roster.lineage, target))[-1]
    if root.archived:
        raise Refusal("session-archived", f"{root.id} is archived. A person can restore it.")
    if root.live:
        return None
    host = await hub.routing.to_act_on(root)
    try:
        woken = await host.sessions.wake(root.id)
    except Refusal as refusal:
        if refusal.reason == "session/not-found":
            await hub.store.write(mirror.forget, root.id)
        raise
    return woken if root.id == target.id else None
