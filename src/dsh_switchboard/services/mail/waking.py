"""Wakes sessions, which means loading them in a dsh when they are offline.

A tool counts the wake against the rate limit with `reserve`, records it with `owe` so that it
survives a crash, and tries it with `wake`. `carry_out` retries in the background what is still
owed.
"""

from dataclasses import dataclass, field

from sqlalchemy import func, select

from dsh_switchboard.core.clock import MINUTE_MS, SECOND_MS
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SWITCHBOARD, SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.process import Process
from dsh_switchboard.host.sessions import Woken
from dsh_switchboard.services import audit
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.hub import Call, Feature, Hub
from dsh_switchboard.services.mail import owed_wakes, posting
from dsh_switchboard.services.mail.owed_wakes import OwedWake
from dsh_switchboard.services.mail.posting import Posted
from dsh_switchboard.services.sessions import roster, routing
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import wakes

WAKES_PER_MINUTE = 3
ATTEMPTS = 6
"""How often a wake is tried before its senders are told that it has failed."""
FIRST_RETRY_MS = SECOND_MS
_RECHECK_SECONDS = 30


def owe(tx: Transaction, call: Call, posted: Posted) -> None:
    """Record the wake that a sender asked for, unless it is a subagent or the recipient a peer.

    It is recorded even if the recipient is loaded now, since its dsh may die before it reads.
    """
    if call.role != "subagent" and posted.recipient.role != "peer":
        owed_wakes.owe(tx, posted.message.seq, tried_by_caller=True)


def reserve(tx: Transaction, call: Call, target: Session) -> None:
    """Count one wake against the target's rate limit, or refuse. The person is never limited."""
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
    """Load a session, and return the host's report, or None if it was loaded already.

    For a subagent this loads its top-level session and returns None. Mail then resumes the
    subagent.
    """
    root = (await hub.store.read(roster.lineage, target))[-1]
    if root.archived:
        raise Refusal(
            "session-archived", _("{id} is archived. A person can restore it.", id=root.id)
        )
    if root.live:
        return None
    host = await routing.host_to_act_on(hub, root)
    try:
        woken = await host.sessions.wake(root.id)
    except Refusal as refusal:
        if refusal.reason == "session/not-found":
            await hub.store.write(_mark_gone, root.id)
        raise
    return woken if root.id == target.id else None


def _mark_gone(tx: Transaction, session_id: SessionId) -> None:
    roster.mark_gone(tx, session_id)
    posting.fail_for_gone_session(tx, session_id)


@dataclass
class _Plan:
    """What this process should do now about the owed wakes."""

    done: list[OwedWake] = field(default_factory=list)
    """The wakes that are no longer needed."""
    due: dict[Session, list[OwedWake]] = field(default_factory=dict)
    """The wakes to try now, by the top-level session to load."""
    seconds: float = _RECHECK_SECONDS
    """How long to wait before looking again."""


def _plan(tx: Transaction, process: Process) -> _Plan:
    plan = _Plan()
    owed = owed_wakes.everything(tx)
    if not owed:
        return plan
    sessions = roster.by_ids(tx, (each.session for each in owed))
    roots = {id_: roster.lineage(tx, session)[-1] for id_, session in sessions.items()}
    holds = Holds(tx, sessions.values())
    for each in owed:
        session = sessions.get(each.session)
        root = roots.get(each.session)
        if not (session and root) or root.gone or root.role == "peer" or each.lapsed:
            plan.done.append(each)
        elif root.live:
            # A wake with a sender is for a message. It stays until the message is read, in case
            # the session's dsh dies first.
            if not each.sender:
                plan.done.append(each)
        elif root.is_at_home_in(process):
            if root.archived or _must_wait(holds, each, session):
                continue
            if each.due_at <= tx.now:
                plan.due.setdefault(root, []).append(each)
            else:
                plan.seconds = min(plan.seconds, (each.due_at - tx.now) / SECOND_MS)
    return plan


def _must_wait(holds: Holds, owed: OwedWake, session: Session) -> bool:
    """Say whether a delay, a hold or a pause keeps this wake back for now."""
    if owed.is_delayed or holds.on_any_turn(session):
        return True
    sender = owed.sender or SWITCHBOARD
    return not owed.passes_pause and bool(holds.pauses.between(sender, session, owed.domain))


def _note_failure(tx: Transaction, root: Session, owed: list[OwedWake], why: str) -> None:
    """Schedule a retry after a doubled wait, or on the last try give up and tell the senders."""
    attempts = min(each.attempts for each in owed) + 1
    if attempts < ATTEMPTS:
        owed_wakes.postpone(tx, owed, attempts, tx.now + FIRST_RETRY_MS * 2 ** (attempts - 1))
        return
    owed_wakes.remove(tx, owed)
    audit.record(tx, SWITCHBOARD, "wake failed", f"{root.id}: {why}")
    text = f"{root.id} could not be woken ({why}). Your mail waits until somebody opens it."
    for sender in roster.by_ids(tx, (each.sender for each in owed if each.sender)):
        posting.notify(tx, sender, text, wakes=False, passes_pause=True)


async def carry_out(hub: Hub) -> None:
    """Load the sessions of this dsh home that are owed a wake, until cancelled."""
    if hub.process.home is None:
        return
    with hub.store.feed.subscribe(owed_wakes.TOPIC, "roster", "pauses") as changes:
        while True:
            await hub.events.caught_up()
            plan = await hub.store.read(_plan, hub.process)
            if plan.done:
                await hub.store.write(owed_wakes.remove, plan.done)
            for root, owed in plan.due.items():
                try:
                    await wake(hub, root)
                except SwitchboardError as error:
                    if error.is_store_failure:
                        raise
                    # "api-unavailable" means that this dsh cannot load sessions at all. That is not
                    # counted as a try, since another dsh in the same home may be able to.
                    if error.reason != "api-unavailable":
                        await hub.store.write(_note_failure, root, owed, error.message)
            await changes.wait(plan.seconds)


SERVICE = Feature(tasks=[carry_out])
