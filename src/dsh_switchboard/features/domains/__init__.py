"""The tools for domains and pauses.

A domain is a part of a project that one session owns. Others can mail the owner by the domain's
name, and cannot edit its files. These tools replace those of the plugin dsh-domain-bridge, and keep
its arguments and result keys.
"""

from dsh_switchboard.features.domains import (
    claiming,
    creation,
    file_sync,
    listing,
    owned_files,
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
    handlers={Connected: owned_files.push},
    tasks=[file_sync.follow, owned_files.follow],
)
