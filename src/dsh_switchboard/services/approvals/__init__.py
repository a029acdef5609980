"""The only check on whatever widens power or spend: the host checks nothing that a plugin does."""

from dsh_switchboard.services.approvals.approvals import Need
from dsh_switchboard.services.approvals.authorization import authorize, standing_grant

__all__ = ["Need", "authorize", "standing_grant"]
