"""Changes a domain's owner.

The domain's queued mail goes to the new owner. The previous owner is told to stop, and stays under
the domain's spending cap.
"""

from dsh_switchboard.core.ids import PERSON, DomainKey, SessionId
from dsh_switchboard.services import audit
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.mail import posting, queue, reservations
from dsh_switchboard.services.mail.message import Message
from dsh_switchboard.services.money import caps
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction


def give(
    tx: Transaction, key: DomainKey, owner: SessionId, by: SessionId, note: str | None
) -> Message | None:
    """Make `owner` the domain's owner. Return the notice sent to the previous owner, if any."""
    previous = ownership.owner_of(tx, key)
    if previous == owner:
        return None
    if previous:
        note = f"{note or ''} (taken over from {previous})".lstrip()
    _keep_capped(tx, key, previous, by)
    ownership.set_owner(tx, key, owner, by, note)
    audit.record(tx, by, "claimed", f"{key} for {owner}" + (f": {note}" if note else ""))
    # The new owner may have had this domain before, with the notice of losing it still queued. That
    # notice is now false, so it is withdrawn.
    outdated = list(queue.matching(tx, ["pending"], recipient=owner, tag=_tag(key)))
    queue.change(tx, outdated, status="withdrawn", reason="the domain was taken back")
    reservations.follow_domain(tx, key)
    return _tell_to_stop(tx, key, previous, f"{owner} has taken it over")


def release(tx: Transaction, key: DomainKey, by: SessionId) -> None:
    previous = ownership.owner_of(tx, key)
    ownership.clear_owner(tx, key, by)
    audit.record(tx, by, "released", f"{key} from {previous}")
    reservations.follow_domain(tx, key)
    _keep_capped(tx, key, previous, by)
    if previous != by:
        _tell_to_stop(tx, key, previous, "it was released")


def _keep_capped(
    tx: Transaction, key: DomainKey, previous: SessionId | None, by: SessionId
) -> None:
    """Keep the previous owner under the domain's spending cap, unless the person made the change.

    Otherwise a session could escape the cap by giving up the domain, if only by editing the domains
    file.
    """
    if previous and by != PERSON:
        caps.bind(tx, "domain", key, previous)


def _tell_to_stop(
    tx: Transaction, key: DomainKey, previous: SessionId | None, why: str
) -> Message | None:
    """Tell the previous owner to stop working on the domain, and return that notice.

    The notice passes every pause, since a paused session may still be editing the domain's files.
    """
    if previous is None or roster.find(tx, previous) is None:
        return None
    text = f"You no longer own {key}: {why}. Stop working on it, and hand over what is unfinished."
    return posting.notify(tx, previous, text, wakes=False, tag=_tag(key), passes_pause=True)


def _tag(key: DomainKey) -> str:
    """Return the tag by which a queued notice of losing this domain can be found again."""
    return f"stand-down:{key}"
