"""Gets sessions going again when the hold that stopped them has ended.

A turn that is still parked goes on by itself. A session whose turn was lost, because dsh exited or
the turn gave way to a prompt, is mailed a notice to carry on. A session that was idle is only
loaded again, so that its mail and its team move. `holds.interruptions` records who was stopped.
"""

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.sessions import TurnEnded
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.holds.interruptions import Interruption
from dsh_switchboard.services.hub import Feature, Hub
from dsh_switchboard.services.mail import capped_mail, owed_wakes, posting, queue
from dsh_switchboard.services.mail.message import CARRY_ON, CARRY_ON_WITH_GOAL
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

_NOTICE = (
    "The hold that stopped your turn has ended. Carry on with what you were doing, unless the "
    "person has since said otherwise. First check what your last tool calls did."
)


def release(tx: Transaction) -> None:
    """Mail or wake each session whose hold has ended. Call it in any write that may end a hold."""
    ended = interruptions.ended(tx)
    told: set[SessionId] = set()
    for row, session in ended:
        # An awaited subagent's result was for its parent's tool call, which no longer waits.
        if session is None or session.gone or row.awaited:
            continue
        # If the row still names a process, the turn was open there when that process ended.
        has_lost_a_turn = row.cut_off or row.process
        if has_lost_a_turn:
            _tell(tx, row, session, told)
        elif session.parent is None and not session.live:
            owed_wakes.owe_load(tx, session.id)
    interruptions.forget(tx, [row.session for row, _ in ended])


def _tell(tx: Transaction, row: Interruption, session: Session, told: set[SessionId]) -> None:
    """Mail the notice to a session, and to each unloaded subagent that it descends from.

    dsh resumes a subagent only under a loaded parent, and loads a subagent only to run it.
    Sessions in `told` are skipped, and the others are added to it.
    """
    subagents_above = roster.lineage(tx, session)[1:-1]  # Neither itself nor the top-level one.
    unloaded = {each.id for each in subagents_above if not each.live}
    for recipient in {session.id, *unloaded} - told:
        tag = CARRY_ON_WITH_GOAL if row.goal and recipient == session.id else CARRY_ON
        notice = posting.notify(tx, recipient, _NOTICE, wakes=True, tag=tag, caps=row.caps)
        owed_wakes.owe(tx, notice.seq)
        told.add(recipient)


def call_off(tx: Transaction, session_id: SessionId) -> None:
    """Leave a session's lost turn stopped for good, because the person has pressed Stop."""
    interruptions.call_off(tx, session_id)
    waiting = queue.matching(tx, ["pending"], recipient=session_id, delay="cap")
    notices = [each for each in waiting if each.tag in (CARRY_ON, CARRY_ON_WITH_GOAL)]
    queue.change(tx, notices, status="withdrawn", reason="the person pressed Stop")


async def _turn_ended(hub: Hub, event: TurnEnded) -> None:
    """Keep a session that the person has stopped from being told to carry on.

    `holds.enforcing` has handled the same event first, so any lost turn is in the store by now.
    """
    if event.outcome == "stopped":
        await hub.store.write(call_off, event.session_id)


async def _release_mail_in_new_periods(hub: Hub) -> None:
    """Release the mail that waited for a cap, whenever a cap begins a new day, week or month."""
    with hub.store.feed.subscribe("caps") as changes:
        last_starts: list[int] = []
        while True:
            starts = [cap.since for cap in await hub.store.read(caps.everything) if cap.per]
            if starts != last_starts:
                await hub.store.write(capped_mail.release)
            last_starts = starts
            await changes.wait(await hub.store.read(caps.seconds_to_recheck))


SERVICE = Feature(handlers={TurnEnded: _turn_ended}, tasks=[_release_mail_in_new_periods])
