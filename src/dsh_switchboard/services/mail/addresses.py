"""Finds the session that an address means, for every tool and command that names a session.

An address is tried as an exact session id, then a domain, then a peer's name, and last as the start
of an id, which covers short ids such as `sess-1a2b3c4d`.
"""

from dataclasses import dataclass
from typing import Literal

from dsh_switchboard.core.advice import with_advice
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import PEER_PREFIX, DomainKey
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import fold, shorten, trim
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction

_SHORTEST_PREFIX = 4
_CANDIDATES_SHOWN = 10


@dataclass(frozen=True)
class Address:
    """The session that an address means, and the domain through which it was found, if any."""

    session: roster.Session
    domain: DomainKey | None = None
    matched_by: Literal["session-id", "declaration", "index-label"] = "session-id"
    """How the session was found, as receipts report it.

    "declaration" means that it has claimed the domain. "index-label" is set by the domain tools,
    for a session that they found by a label.
    """


def resolve(tx: Transaction, text: str) -> Address:
    """Return the session that an address means, or refuse with suggestions."""
    address = lookup(tx, text)
    if address is None:
        raise Refusal(
            "unknown-session",
            with_advice(
                _("No session or domain is called {name}.", name=repr(shorten(text, 80))),
                _("Look it up with session_find."),
            ),
            candidates=ownership.candidates(tx, text),
        )
    return address


def lookup(tx: Transaction, text: str) -> Address | None:
    """Return the session that an address means, or None. If several match, refuse and list them."""
    exact = roster.find(tx, trim(text)) or roster.find(tx, fold(text))
    if exact and not exact.gone:
        return Address(exact)
    return _by_domain(tx, text) or _by_peer_name(tx, text) or _by_prefix(tx, text)


def _by_domain(tx: Transaction, text: str) -> Address | None:
    owned = [domain for domain in ownership.matching(tx, text) if domain.owner]
    if len(owned) > 1:
        raise ownership.ambiguity(text, owned)
    if not owned:
        return None
    domain = owned[0]
    owner = roster.find(tx, str(domain.owner))
    if owner is None or owner.gone:
        raise Refusal(
            "declared-owner-offline",
            with_advice(
                _("The owner of {domain} is not a session of any host.", domain=domain.key),
                _("Claim it with force."),
            ),
            declared_owner={"key": domain.key, "sessionId": domain.owner},
        )
    return Address(owner, domain.key, "declaration")


def _by_peer_name(tx: Transaction, text: str) -> Address | None:
    peer = roster.find(tx, PEER_PREFIX + fold(text))
    return Address(peer) if peer else None


def _by_prefix(tx: Transaction, text: str) -> Address | None:
    start = fold(text).removeprefix("session-").removeprefix("sess-")
    could_match_a_peer = PEER_PREFIX.startswith(start[: len(PEER_PREFIX)])
    if len(start) < _SHORTEST_PREFIX or could_match_a_peer:
        return None  # A peer's name is never completed: `web` is not `website`.
    found = roster.starting_with(tx, (start, f"session-{start}"), _CANDIDATES_SHOWN)
    if len(found) > 1:
        raise Refusal(
            "session-ambiguous",
            _("Several sessions start with {start}. Use the full id.", start=repr(text)),
            candidates=[{"sessionId": each.id, "title": each.title} for each in found],
        )
    return Address(found[0]) if found else None
