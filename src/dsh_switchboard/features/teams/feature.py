"""The tools, event handlers and background tasks of teams, as `app` runs them.

This is not in `__init__.py`, so that a command can read the stored teams without loading the tools.
"""

from dsh_switchboard.features.teams.jobs import runner
from dsh_switchboard.features.teams.scheduler import host_sync, loop
from dsh_switchboard.features.teams.tools import mail, planning, status, team, wait
from dsh_switchboard.features.teams.tools import members as member_tools
from dsh_switchboard.features.teams.tools import tasks as task_tools
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "teams",
    [
        team.team_create,
        member_tools.team_add_member,
        member_tools.team_add_members,
        planning.team_create_task,
        task_tools.team_claim_task,
        task_tools.team_update_task,
        wait.team_wait,
        mail.team_send_message,
        status.team_status,
        team.team_delete,
        team.team_take_over,
        member_tools.team_remove_member,
        task_tools.team_review_task,
    ],
    handlers=host_sync.HANDLERS,
    tasks=[loop.run, runner.run],
)
