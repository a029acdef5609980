"""Teams: a captain describes members and tasks once, and the work then flows by itself."""

from dsh_switchboard.features.teams import conductor, forming, status, talking, tasking, waiting
from dsh_switchboard.services.hub import Feature

FEATURE = Feature(
    "teams",
    [
        forming.team_create,
        forming.team_add_member,
        forming.team_add_members,
        tasking.team_create_task,
        tasking.team_claim_task,
        tasking.team_update_task,
        waiting.team_wait,
        talking.team_send_message,
        status.team_status,
        forming.team_delete,
    ],
    handlers=conductor.HANDLERS,
    tasks=[conductor.run],
)
