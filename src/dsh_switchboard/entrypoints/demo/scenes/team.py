"""A demo scene: a team finishes four dependent tasks while its captain is idle."""

import re

from dsh_switchboard.entrypoints.demo.stage import Stage, received
from dsh_switchboard.harness.model import Request, ToolCall

TITLE = "A team runs itself"

_MEMBERS = {"api": "backend developer", "web": "frontend developer", "qa": "tester"}
_TASKS = [
    {"title": "Design the coupon API", "assignee": "api"},
    {"title": "Build the endpoint", "assignee": "api", "dependencies": ["t1"]},
    {"title": "Build the coupon form", "assignee": "web", "dependencies": ["t1"]},
    {"title": "Test checkout", "assignee": "qa", "dependencies": ["t2", "t3"]},
]


def diligent_member(request: Request) -> ToolCall | None:
    """Script a member's model to complete each task that it is given or offered."""
    given = re.findall(
        r"^Task (t\d+) is (?:yours|on offer)", "\n".join(request.inputs), re.MULTILINE
    )
    if not given:
        return None
    output = f"Result of {given[-1]}."
    return ToolCall("team_update_task", taskId=given[-1], status="completed", output=output)


def play(stage: Stage) -> None:
    captain = stage.session("Captain")
    # Only a member's prompt has these words, so the script applies to the members alone.
    stage.model.script(lambda request: "in the team Coupons" in request.text, diligent_member)
    members = [{"memberId": id_, "role": role, "prompt": "Wait."} for id_, role in _MEMBERS.items()]
    stage.call(
        captain, "team_create", name="Coupons", members=members, tasks=_TASKS, budgetTokens=2000
    )

    stage.say("The captain has ended its turn. Each task goes out when its dependencies are done.")
    stage.check_soon(
        lambda: received(captain, ["All tasks are done"]), "The captain was told of the result."
    )
    captain.wait_idle()
    # Calling `team_create` took two requests: one for the call, and one after its result.
    stage.check(
        len(stage.model.requests(captain.id)) <= 3, "That cost the captain one model request."
    )
    status = stage.call(captain, "team_status")
    stage.check(status.get("counts") == {"completed": 4}, "All four tasks are completed.")
