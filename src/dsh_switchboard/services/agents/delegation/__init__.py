"""What a session may hand on: models, presets and sandboxes, and when that needs the person."""

from dsh_switchboard.services.agents.delegation.planning import (
    Choice,
    Grant,
    Wishes,
    plan,
    require_not_planning,
    spawn,
)

__all__ = ["Choice", "Grant", "Wishes", "plan", "require_not_planning", "spawn"]
