"""Domains: parts of a project that a session owns and is addressed by, and pauses on them."""

from dsh_switchboard.features.domains import (
    claiming,
    creation,
    file_sync,
    guarding,
    listing,
    pausing,
    sending,
)
from dsh_switchboard.host.sessions import Connected
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "domains",
    [
        listing.list_domain_sessions,
        listing.list_domain_owners,
        claiming.claim_domain,
        claiming.release_domain,
        sending.send_to_domain,
        sending.withdraw_domain_message,
        pausing.set_domain_state,
        creation.create_domain_session,
    ],
    handlers={Connected: guarding.push},
    tasks=[file_sync.follow, guarding.follow],
)
