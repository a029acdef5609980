"""Finds the session that `send_to_domain` should reach, and explains when there is none."""

from dsh_switchboard.core.clock import iso
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.text import shorten
from dsh_switchboard.features.domains import states
from dsh_switchboard.features.domains.index_file import Index
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.mail import addresses
from dsh_switchboard.services.mail.addresses import Address
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction


def resolve(tx: Transaction, labels: Index, target: str, *, waking: bool) -> Address:
    """Return the address that a target names, or refuse with a list of candidates.

    A target is a session's id, a claimed domain, or a label that the index file (see `index_file`)
    gives to exactly one online session. `waking` only chooses the refusal's reason.
    """
    if address := addresses.lookup(tx, target):
        return address
    labelled = labels.labelled(roster.live(tx), target)
    if len(labelled) == 1:
        return Address(labelled[0], None, "index-label")
    if labelled:
        raise Refusal(
            "multiple-online-for-domain",
            f"Several online sessions are labelled {target!r}. Send to one by its id.",
            candidates=_ids_and_titles(labelled),
        )
    # A domain that matches here has no owner, or `lookup` would have found it.
    was_released = bool(ownership.matching(tx, target))
    released = states.keys_for(online=None, applicable=[]) if was_released else {}
    raise Refusal(
        "no-wake-candidate" if waking else "unreachable",
        f"No session is called {shorten(target, 80)!r}, and nobody owns such a domain.",
        candidates=ownership.candidates(tx, target),
        **released,
    )


def offline(tx: Transaction, labels: Index, address: Address) -> Refusal:
    """Return the refusal for a recipient that is offline."""
    advice = "Nothing was stored. Repeat with wake true, or queue it with session_send."
    state = states.keys_for(online=False, applicable=[])
    domain = ownership.find(tx, address.domain) if address.domain else None
    if domain is None:
        return Refusal("unreachable", f"{address.session.id} is offline. {advice}", **state)
    return Refusal(
        "declared-owner-offline",
        f"{domain.owner}, which owns {domain.key}, is offline. {advice}",
        declared_owner={
            "sessionId": domain.owner,
            "key": domain.key,
            "note": domain.note,
            "since": iso(domain.since),
            "updatedAt": iso(domain.since),
        },
        other_online_with_index_label=_ids_and_titles(labels.labelled(roster.live(tx), domain.key)),
        **state,
    )


def _ids_and_titles(sessions: list[Session]) -> list[dict[str, str | None]]:
    return [{"sessionId": session.id, "title": session.title} for session in sessions]
