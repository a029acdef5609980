"""Teams: a captain describes members and tasks once, and the work then flows by itself."""

from dsh_switchboard.features.teams.scheduler import loop
from dsh_switchboard.features.teams.tools import mail, status, tasks, team, wait
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "teams",
    [
        team.team_create,
        team.team_add_member,
        team.team_add_members,
        tasks.team_create_task,
        tasks.team_claim_task,
        tasks.team_update_task,
        wait.team_wait,
        mail.team_send_message,
        status.team_status,
        team.team_delete,
    ],
    handlers=loop.HANDLERS,
    tasks=[loop.run],
)
