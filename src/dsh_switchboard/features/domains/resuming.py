"""Lifts a pause, and reports how much of the mail that it held has been delivered.

Mail is handled in lanes. A lane is the mail with one sender, recipient and domain, all of which
meets the same pauses.
"""

from collections import Counter
from typing import Literal

from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.features.domains import states
from dsh_switchboard.services.holds import pauses
from dsh_switchboard.services.holds.pauses import ApplicablePause, Pauses, Scope
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import carry_on, queue, reservations, waking
from dsh_switchboard.services.mail.arrival import HAND_OVER_SECONDS
from dsh_switchboard.services.mail.message import Status
from dsh_switchboard.services.mail.queue import Lane
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction


class Counts(Receipt):
    delivered: int
    failed: int
    still_pending: int


class Queue(Counts):
    """The counts for the mail to one domain or session."""

    key: str


class Drain(Counts):
    """What became of the mail that a pause held, a moment after the resume."""

    still_paused_by: list[ApplicablePause]
    reason: Literal["still-pressed"] | None
    """`still-pressed` if another pause still holds some of the mail."""
    multi: bool
    """Whether the mail was for more than one domain or session."""
    queues: list[Queue]
    wake: dict[str, object] | None = None
    # These two are always empty. dsh-domain-bridge listed its damaged files here, and programs may
    # still read the keys.
    skipped: list[str] = []
    status_write_failures: list[str] = []


def lift(tx: Transaction, scope: Scope, key: str) -> dict[Lane, list[ApplicablePause]]:
    """Remove a pause. Return each lane that it held, with the pauses that still hold that lane."""
    in_force = Pauses(tx)

    def held_by_it(lane: Lane) -> bool:
        applicable = in_force.between(lane.sender, roster.find(tx, lane.recipient), lane.domain)
        return any((pause.scope, pause.key) == (scope, key) for pause in applicable)

    touched = set(filter(held_by_it, queue.paused_lanes(tx)))
    pauses.remove(tx, scope, key)
    carry_on.release(tx)
    return {
        lane: applicable
        for lane, applicable in reservations.release_unpaused(tx).items()
        if lane in touched
    }


async def drain(call: Call, lanes: dict[Lane, list[ApplicablePause]]) -> Drain:
    """Wake the recipients that the freed mail should wake, wait briefly for delivery,
    and report.
    """
    free = [lane for lane, applicable in lanes.items() if not applicable]
    recipients = await call.store.read(roster.by_ids, [lane.recipient for lane in free])
    urgent = {lane.recipient for lane in free if lane.waker}
    asleep = [each for each in recipients.values() if each.id in urgent and not each.live]
    wakes = {each.id: await _wake(call, each) for each in asleep if each.role != "peer"}
    expected = {each.id for each in recipients.values() if each.live and each.role != "peer"}
    expected |= {session_id for session_id, wake in wakes.items() if wake["ok"]}

    def arrived(tx: Transaction) -> Literal[True] | None:
        awaited = (lane for lane in free if lane.recipient in expected)
        return True if all(_has_arrived(tx, lane) for lane in awaited) else None

    await call.store.wait_for(arrived, "mail:", seconds=HAND_OVER_SECONDS)
    tallies = await call.store.read(lambda tx: {lane: queue.tally(tx, lane) for lane in lanes})
    by_key: dict[str, Counter[Status]] = {}
    for lane, tally in tallies.items():
        by_key.setdefault(lane.domain or lane.recipient, Counter()).update(tally)
    still = {
        (pause.scope, pause.key): pause for applicable in lanes.values() for pause in applicable
    }
    report = Drain(
        **_counts(sum(tallies.values(), Counter())),
        still_paused_by=list(still.values()),
        reason="still-pressed" if still else None,
        multi=len(by_key) > 1,
        queues=[Queue(key=key, **_counts(tally)) for key, tally in by_key.items()],
    )
    if wakes:
        # The report has room for one wake, so a failed one goes before any that worked.
        report.wake = min(wakes.values(), key=lambda wake: bool(wake["ok"]))
    return report


def _has_arrived(tx: Transaction, lane: Lane) -> bool:
    """Return whether as much of a lane has been handed over as its recipient takes at once."""
    tally = queue.tally(tx, lane)
    full = len(queue.handed_over(tx, lane.recipient)) >= reservations.WINDOW
    return not tally["delivering"] and (full or not tally["pending"])


def _counts(tally: Counter[Status]) -> dict[str, int]:
    return {
        "delivered": tally["delivered"] + tally["read"],
        "failed": tally["failed"],
        "still_pending": tally["pending"] + tally["delivering"],
    }


async def _wake(call: Call, session: Session) -> dict[str, object]:
    about: dict[str, SessionId] = {"sessionId": session.id}
    try:
        await waking.wake(call.hub, session)
    except SwitchboardError as error:
        return {"ok": False, **about, "reason": error.reason, "error": error.message}
    return {"ok": True, **about, "wakeWiring": states.WAKE_WIRING}
