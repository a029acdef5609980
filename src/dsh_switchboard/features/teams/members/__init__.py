"""Members: their records and transitions, and starting and stopping their sessions."""

from dsh_switchboard.features.teams.members.records import (
    CAPTAIN,
    LIMIT,
    ORPHANED,
    Member,
    free_ports,
    is_any_held_by,
    led_by,
    named,
    of_session,
    of_team,
    require,
    teams_by_session,
)

__all__ = [
    "CAPTAIN",
    "LIMIT",
    "ORPHANED",
    "Member",
    "free_ports",
    "is_any_held_by",
    "led_by",
    "named",
    "of_session",
    "of_team",
    "require",
    "teams_by_session",
]
