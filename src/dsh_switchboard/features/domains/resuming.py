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

    def is_held_by_this_pause(lane: Lane) -> bool:
        applicable = in_force.between(lane.sender, roster.find(tx, lane.recipient), lane.domain)
        return any((pause.scope, pause.key) == (scope, key) for pause in applicable)

    were_held = set(filter(is_held_by_this_pause, queue.paused_lanes(tx)))
    pauses.remove(tx, scope, key)
    # Tell the sessions that a halt had stopped to carry on.
    carry_on.release(tx)
    return {
        lane: applicable
        for lane, applicable in reservations.release_unpaused(tx).items()
        if lane in were_held
    }


async def drain(call: Call, lanes: dict[Lane, list[ApplicablePause]]) -> Drain:
    """Wake the recipients that the freed mail should wake, wait briefly for delivery, and report.

    `lanes` is the result of `lift`.
    """
    free = [lane for lane, applicable in lanes.items() if not applicable]
    recipients = await call.store.read(roster.by_ids, [lane.recipient for lane in free])
    # A lane has a `waker` if the sender of any of its messages asked to wake the recipient.
    to_wake = {lane.recipient for lane in free if lane.waker}
    offline = [each for each in recipients.values() if each.id in to_wake and not each.live]
    # A peer cannot be woken, and fetches its own mail, so its delivery is not waited for either.
    wakes = {each.id: await _wake(call, each) for each in offline if each.role != "peer"}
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
    remaining_pauses = {
        (pause.scope, pause.key): pause for applicable in lanes.values() for pause in applicable
    }
    report = Drain(
        **_counts(sum(tallies.values(), Counter())),
        still_paused_by=list(remaining_pauses.values()),
        reason="still-pressed" if remaining_pauses else None,
        multi=len(by_key) > 1,
        queues=[Queue(key=key, **_counts(tally)) for key, tally in by_key.items()],
    )
    if wakes:
        # The report has room for one wake, so it shows a failed one if there is any.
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
