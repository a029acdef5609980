"""Teams: members and tasks are described once, and the work then flows by itself.

The parts stand in a line, and each imports only from those after it: `tools`, `forming`,
`scheduler` and `jobs`, `controls`, `dispatch`, `notices`, `diagnosis`, `tasks`, `members`, and the
records of the team and its branch. `docs/architecture.md` says what each does.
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
