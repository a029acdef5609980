"""The scene that `demo --serve` adds, to give the board something to show.

It leaves a stalled team, a pause, held mail and a request for approval.
"""

from dsh_switchboard.entrypoints.demo.scenes.team import diligent_member
from dsh_switchboard.entrypoints.demo.stage import Stage
from dsh_switchboard.harness.model import HttpFailure, Reply, Request, ToolCall

TITLE = "A busy day, left for you on the board"

_MEMBERS = {"schema": "database", "api": "backend", "web": "frontend", "qa": "tester"}
# Each task has its title, its assignee and the tasks that it depends on.
_TASKS = [
    ("Model refunds", "schema", []),
    ("Draft the refund flow", "web", []),
    ("Migrate orders", "schema", ["t1"]),
    ("Refund endpoint", "api", ["t1"]),
    ("Refund form", "web", ["t2"]),
    ("Load test", "qa", ["t3"]),
    ("Email receipts", "api", ["t4"]),
    ("Connect the form", "web", ["t4", "t5"]),
    ("End-to-end tests", "qa", ["t6", "t7", "t8"]),
]


def _member(request: Request) -> Reply | HttpFailure | None:
    """Script a member's model: fail at t6, ask for a dearer model at t4, and complete the rest.

    The numbers in each reply are its input and output tokens.
    """
    if "Task t6 is yours" in request.new_text:
        return HttpFailure(401, "The staging key has expired")
    if "Task t4 is yours" in request.new_text:
        ask = ToolCall("spawn_model_subagent", prompt="Review the rounding.", model="deepseek-pro")
        return Reply(ask, 41_000, 900)
    # Once the person has answered, that call's result has the new subagent's id or a denial.
    if any("childId" in result or result.get("reason") == "denied" for result in request.results):
        return Reply(ToolCall("team_update_task", taskId="t4", status="completed"))
    call = diligent_member(request)
    return Reply(call, 38_000, 2_400) if call else None


def play(stage: Stage) -> None:
    captain, owner = stage.session("Refunds lead"), stage.session("Payments")
    # Only a member's prompt has these words, so the script applies to the members alone.
    stage.model.script(lambda request: "in the team Refunds" in request.text, _member)
    members = [{"memberId": id_, "role": role, "prompt": "Wait."} for id_, role in _MEMBERS.items()]
    tasks = [
        {"title": title, "assignee": who, "dependencies": needs} for title, who, needs in _TASKS
    ]
    captain.call("team_create", name="Refunds", members=members, tasks=tasks, budgetTokens=500_000)
    owner.call("claim_domain", domain="payments")
    owner.call("set_domain_state", state="paused", domain="payments", note="Release freeze")
    captain.call("send_to_domain", target="payments", message="Can refunds be partial?")

    def causes() -> set[str]:
        return {task.get("cause") for task in captain.call("team_status")["tasks"]}

    stage.check_soon(
        lambda: {"approval", "turn-error"} <= causes(),
        "One member asks for a dearer model, and another's turn has failed.",
    )
