"""The model, preset and sandbox that a session may give an agent, and when that needs approval."""

from dsh_switchboard.services.agents.delegation.clients import MemberWishes, plan_member
from dsh_switchboard.services.agents.delegation.planning import (
    Choice,
    Grant,
    Wishes,
    plan,
    require_not_planning,
)

__all__ = [
    "Choice",
    "Grant",
    "MemberWishes",
    "Wishes",
    "plan",
    "plan_member",
    "require_not_planning",
]
