"""The transactions before and after mail is handed to a host.

`reserve` picks the messages that may go now, by the pauses, holds and caps in force. `settle`
records what the host says became of them. The host is called in between, outside any transaction.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import islice

from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.host.mail import Fate, Fates
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.holds.pauses import ApplicablePause, Pauses
from dsh_switchboard.services.mail import capped_mail, owed_wakes, posting, queue
from dsh_switchboard.services.mail.message import Delay, Message
from dsh_switchboard.services.sessions import lost_directories, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

# A host gets at most this many unread messages for one session. The rest stay in the store, where
# they can still be paused or withdrawn, and do not flood one model request.
WINDOW = 32


def deliverable(
    tx: Transaction, recipient: Session, most: int, delays: Sequence[Delay] = ("none",)
) -> list[Message]:
    """Return up to `most` of the recipient's oldest messages that may be delivered now.

    On the way, paused and capped messages are delayed, and mail to a domain that has changed hands
    is readdressed. Only messages whose present delay is in `delays` are considered.
    """
    in_force = Pauses(tx)
    while True:
        lines = (queue.oldest_pending(tx, recipient.id, most, delay) for delay in delays)
        candidates = list(islice(merge(*lines, key=lambda message: message.seq), most))
        # Each of these steps takes messages out of this line, so after any the line is read again.
        if not (
            _readdress(tx, candidates)
            or _hold_paused(tx, in_force, recipient, candidates)
            or capped_mail.set_aside(tx, candidates)
        ):
            return candidates


def _hold_paused(
    tx: Transaction, in_force: Pauses, recipient: Session, candidates: list[Message]
) -> bool:
    """Delay the candidates that a pause holds, and say whether there were any."""
    routes = {(message.sender, message.domain) for message in candidates}
    paused_routes = {
        (sender, domain) for sender, domain in routes if in_force.between(sender, recipient, domain)
    }
    paused = [
        each
        for each in candidates
        if (each.sender, each.domain) in paused_routes and not each.passes_pause
    ]
    queue.change(tx, paused, delay="pause")
    return bool(paused)


def _readdress(tx: Transaction, waiting: Sequence[Message]) -> bool:
    """Readdress domain mail to the domain's present owner, or fail it if there is none.

    The result says whether any message changed.
    """
    by_domain: defaultdict[str, list[Message]] = defaultdict(list)
    for message in waiting:
        if message.domain:
            by_domain[message.domain].append(message)
    moved = False
    for key, group in by_domain.items():
        owner = ownership.owner_of(tx, key)
        misaddressed = [message for message in group if message.recipient != owner]
        if owner is None:
            posting.fail(tx, misaddressed, "domain-released")
        else:
            queue.change(tx, misaddressed, recipient=owner)
        moved = moved or bool(misaddressed)
    return moved


def follow_domain(tx: Transaction, key: str) -> None:
    """Send a domain's pending mail to its new owner. Call this when the owner has changed.

    A pause on a domain also covers its owner, so the change may free other mail too.
    """
    _readdress(tx, list(queue.matching(tx, ["pending"], domain=key)))
    release_unpaused(tx)


def release_unpaused(tx: Transaction) -> dict[queue.Lane, list[ApplicablePause]]:
    """Put mail that no pause holds any more back in line.

    The result has each lane that was paused, with the pauses that still hold it, if any.
    """
    in_force = Pauses(tx)
    lanes = queue.paused_lanes(tx)
    recipients = roster.by_ids(tx, (lane.recipient for lane in lanes))
    held = {
        lane: in_force.between(lane.sender, recipients.get(lane.recipient), lane.domain)
        for lane in lanes
    }
    for lane in lanes:
        if not held[lane]:
            queue.release(tx, lane)
            if lane.waker:
                # `waker` is the lane's last message that asked to wake an offline recipient.
                owed_wakes.owe(tx, lane.waker, tried_by_caller=True)
    return held


def reserve(tx: Transaction, recipient: Session, with_host: list[Message]) -> list[Message]:
    """Mark the next messages for a recipient as `delivering`, and return them.

    `with_host` is the unread mail that the host has already.
    """
    # A tool's result that carries mail may yet be lost, and new mail must not overtake that.
    if any(message.batch for message in with_host):
        return []
    if recipient.archived or len(with_host) >= WINDOW or lost_directories.cannot_run(tx, recipient):
        return []
    taken = deliverable(tx, recipient, WINDOW - len(with_host))
    if recipient.role == "subagent" and not recipient.running:
        # dsh loads only a few subagents at once, and keeps one loaded while it has unread mail. So
        # an idle one is given mail only together with a message that starts its turn.
        starts_it = (each.wakes and (each.resumes or recipient.live) for each in taken)
        if not any(starts_it):
            return []
    if any(message.wakes for message in taken) and Holds(tx).on_any_turn(recipient):
        return []
    queue.change(tx, taken, status="delivering")
    return taken


def settle(tx: Transaction, process: ProcessId, recipient: SessionId, fates: Fates) -> None:
    """Record what the host says became of the recipient's mail.

    Mail that is "read" or "waiting" in the inbox moves on, and mail that the person "removed" is
    withdrawn. The rest returns to the queue: it was dropped by a Stop or a failed turn ("stopped"),
    is nowhere in dsh ("missing"), or was not accepted just now ("refused").
    """
    groups = dict(_by_fate(queue.handed_over(tx, recipient), fates))
    queue.change(tx, groups.pop("read", []), status="read")
    waiting = groups.pop("waiting", [])
    # Mail in a batch is in a tool's result and not in the inbox, so it stays `delivering`.
    arrived = [each for each in waiting if each.status == "delivering" and not each.batch]
    queue.change(tx, arrived, status="delivered")
    if not groups or roster.get(tx, recipient).holder not in (None, process):
        # The remaining fates all say that mail is not in the inbox. If another process has loaded
        # the session meanwhile, they may be out of date, so that process is left to decide.
        return
    removed = groups.pop("removed", [])
    queue.change(tx, removed, status="withdrawn", reason="removed by the person")
    posting.tell_senders(tx, removed, "removed by the person")
    for fate in ("stopped", "missing", "refused"):
        returned = groups.get(fate, [])
        queue.change(tx, returned, status="pending", delay="none", batch=None)
        _readdress(tx, [queue.get(tx, message.id) for message in returned if message.domain])
        if fate == "stopped" and returned:
            # The person has stopped the session, so its waiting mail must not start it again.
            queue.keep_from_starting_turn(tx, recipient)


def _by_fate(with_host: list[Message], fates: Fates) -> Iterator[tuple[Fate, list[Message]]]:
    for fate in set(fates.values()):
        yield fate, [message for message in with_host if fates.get(message.handle) == fate]
