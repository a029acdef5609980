"""Teams in real dsh when the provider fails, and at the limits that dsh puts on subagents."""

import pytest

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import BrokenStream, HttpFailure, ToolCall
from tests.dsh.test_team_controls import cli_of, team_of
from tests.dsh.test_teams import create, heard, is_member
from tests.support.teams import diligent_member, recruit, task


def test_a_member_makes_no_request_until_it_has_a_task_or_mail(dsh, model):
    captain = dsh.session()
    model.script(is_member, diligent_member)

    with model.block(lambda request: "Task t1 is yours" in request.new_text) as first:
        ids = create(captain, "abcd", [task("a"), task("b", "t1"), task("c", "t1")])
        assert first.wait() == model.requests(ids["a"])[0]
        assert "You are d (" in model.wait_for(ids["d"]).new_text
        captain.call("session_send", targetSessionId=ids["c"], text="Early word", wake=True)
        early = model.wait_for(ids["c"]).new_text
        assert early.index("You are c (") < early.index("Early word")
        assert model.requests(ids["b"]) == []

    opening = model.wait_for(ids["b"]).new_text
    assert opening.index("You are b (") < opening.index("Task t2 is yours")
    eventually(lambda: heard(captain, "All tasks are done"))
    assert model.requests(ids["b"])[-1].text.count("You are b (") == 1
    captain.call("team_delete")


@pytest.mark.parametrize(
    "failure",
    [
        *(HttpFailure(status, "Not now") for status in (402, 429, 500)),
        BrokenStream("Not now: overloaded"),
    ],
    ids=lambda failure: str(getattr(failure, "status", "mid-stream")),
)
def test_a_team_goes_on_by_itself_after_an_outage(dsh, model, failure):
    cli, captain, outage = cli_of(dsh), dsh.session(), [failure]
    model.script(is_member, diligent_member)
    create(captain, "ab")
    eventually(lambda: {m["state"] for m in captain.call("team_status")["members"]} == {"idle"})
    model.script(is_member, lambda _: next(iter(outage), None))
    for title in "xyz":
        captain.call("team_create_task", **task(title=title))

    eventually(lambda: team_of(dsh, captain)["state"] == "outage")
    assert cli.ok("team", "show", team_of(dsh, captain)["id"]).count("Not now") == 1
    outage.clear()

    eventually(lambda: heard(captain, "All tasks are done: 3 completed"))
    assert heard(captain, "not moving") == []
    captain.call("team_delete")


def test_a_session_in_plan_mode_starts_nobody_who_could_edit(dsh, model):
    captain = dsh.session()
    captain.command("/plan")

    refused = [
        captain.call("team_create", name="T", members=[recruit("a")]),
        captain.call("spawn_model_subagent", prompt="Edit"),
        captain.call("create_domain_session", domain="api", task="Edit"),
    ]

    assert [each["reason"] for each in refused] == ["plan-mode"] * 3
    assert captain.call("spawn_model_subagent", prompt="Look", sandbox="read-only")["ok"]
    captain.command("/plan off")
    assert captain.call("team_create", name="T", members=[recruit("a")])["ok"]
    captain.call("team_delete")


def test_a_members_background_job_runs_on_and_wakes_it(dsh, model, bubblewrap):
    captain = dsh.session()
    command = "until test -e go; do sleep 0.05; done; echo green > result"

    def work(request):
        if "Task t1 is yours" in request.new_text:
            return ToolCall("bash", command=command, description="Tests", run_in_background=True)
        if (captain.cwd / "result").exists() and not request.results:
            return ToolCall("team_update_task", taskId="t1", status="completed")
        return None

    model.script(is_member, work)
    create(captain, "a", [task("a")])
    eventually(lambda: "background job: until" in captain.call("team_status")["tasks"][0]["why"])

    (captain.cwd / "go").touch()

    eventually(lambda: heard(captain, "All tasks are done"))
    eventually(lambda: captain.call("team_status")["members"][0]["status"] == "offline")
    captain.call("team_delete")


def test_ending_a_team_ends_its_background_jobs(dsh, model, bubblewrap):
    captain = dsh.session()
    job = ToolCall("bash", command="sleep 600", description="Serve", run_in_background=True)
    model.script(lambda request: "Task t1 is yours" in request.new_text, lambda _: job)
    member = create(captain, "a", [task("a")])["a"]
    eventually(lambda: captain.call("team_status")["tasks"][0]["cause"] == "waiting")

    captain.call("team_delete")

    assert not captain.call("session_find", query=member)["sessions"][0]["live"]


@pytest.mark.parametrize("answer", ["Allow", "Deny"])
def test_the_person_is_asked_when_a_member_wants_wider_access(
    dsh, model, scratch, bubblewrap, answer
):
    captain, outside = dsh.session(), scratch / "outside"
    wider = ToolCall(
        "bash",
        command=f"touch {outside}",
        description="Install",
        sandbox_permissions="danger-full-access",
        justification="It lies outside",
    )
    model.script(lambda request: "Task t1 is yours" in request.new_text, lambda _: wider)
    member = create(captain, "a", [task("a")])["a"]

    question = dsh.question(captain.id)
    assert f"touch {outside}" in question.request["questions"][0]["question"]
    question.choose(answer)

    result = model.wait_for(lambda r: r.session_id == member and r.results).new_text
    assert (outside.exists(), "rejected" in result) == (answer == "Allow", answer == "Deny")
    captain.call("team_delete")
