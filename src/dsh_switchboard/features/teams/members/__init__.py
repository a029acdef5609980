"""The records of who is in a team, who used to be, and who must stop working."""

from dsh_switchboard.features.teams.members.records import (
    CAPTAIN,
    LEFT_TO_SCHEDULER,
    LIMIT,
    LIMITED,
    Duty,
    Member,
    concerns_process,
    led_by,
    named,
    new_session_id,
    of_session,
    of_team,
    require,
    teams_by_session,
)

__all__ = [
    "CAPTAIN",
    "LEFT_TO_SCHEDULER",
    "LIMIT",
    "LIMITED",
    "Duty",
    "Member",
    "concerns_process",
    "led_by",
    "named",
    "new_session_id",
    "of_session",
    "of_team",
    "require",
    "teams_by_session",
]
