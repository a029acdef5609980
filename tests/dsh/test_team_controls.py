"""Steering, handing over and ending teams in real dsh."""

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_teams import at_rest, busy_family, create, heard, is_member
from tests.support.cli import Cli
from tests.support.teams import diligent_member, recruit, task


def cli_of(dsh):
    return Cli(dsh.environment())


def team_of(dsh, captain):
    return next(t for t in cli_of(dsh).json("team", "list") if t["captain"] == captain.id)


def archive(dsh, session):
    dsh.api(
        "workspace/archiveSession", {"request": {"sessionId": session.id, "stopActivity": True}}
    )


def test_a_new_session_takes_over_from_an_archived_captain_and_the_team_outlives_a_kill(
    spare_dsh, model
):
    dsh = spare_dsh
    cli, old = cli_of(dsh), dsh.session()
    heir = dsh.session(old.cwd)
    model.script(is_member, diligent_member)

    def at(task_id):
        return model.block(lambda r: is_member(r) and f"Task {task_id} is yours" in r.new_text)

    second, third = at("t2"), at("t3")
    chain = [task("a", description="The word is heron"), task("a", "t1"), task("b", "t2")]
    create(old, "ab", [*chain, task("a", "t3")])
    second.wait()

    archive(dsh, old)
    second.release()
    eventually(lambda: "waiting for you" in cli.ok("status"))
    asked = heir.start_call("team_take_over", team="t")
    dsh.approval(heir.id).allow()
    assert 't2 "Work": claimed, a' in asked.result(60)["brief"]
    third.wait()
    dsh.kill()
    third.release()
    dsh.start()
    heir.load()

    eventually(lambda: heard(heir, "All tasks are done: 4 completed"))
    last = model.requests(lambda r: "Task t4 is yours" in r.new_text)[0]
    assert "The word is heron" in last.text
    assert heard(heir, "finished") == []


def test_the_person_hands_a_team_over_while_its_member_works(dsh, model):
    cli, old = cli_of(dsh), dsh.session()
    heir = dsh.session(old.cwd, title="The heir")
    model.script(is_member, diligent_member)
    with model.block(is_member) as working:
        create(old, "a", [task("a", description="The word is heron")])
        working.wait()
        cli.ok("team", "hand-over", team_of(dsh, old)["id"], "the heir")

    eventually(lambda: heard(heir, "All tasks are done"))
    assert old.call("team_delete")["reason"] == "not-captain"
    heir.call("team_create_task", **task("a", title="More"))
    assert "heron" in model.wait_for(lambda r: "Task t2 is yours" in r.new_text).text
    assert len(model.requests(lambda r: "Task t1 is yours" in r.new_text)) == 1
    heir.call("team_delete")


def test_a_fork_of_a_captain_is_told_that_it_leads_nothing(dsh, model):
    captain = dsh.session()
    create(captain, [])

    forked = dsh.api("session/fork", {"request": {"sessionId": captain.id}})
    fork = dsh.open(forked["sessionId"])

    assert "team_take_over" in fork.call("team_create_task", title="x")["error"]
    assert heard(fork, "You are a fork, and lead no team")
    captain.call("team_delete")


def test_removing_a_member_stops_it_and_its_subagents(dsh, model):
    captain, requests = busy_family(dsh, model)
    eventually(lambda: len({request.session_id for request in requests()}) == 3)

    assert captain.call("team_remove_member", memberId="A")["notStopped"] == []

    made = len(requests())
    assert (at_rest(captain), at_rest(captain), len(requests())) == (True, True, made)
    captain.call("team_delete")


def test_the_person_ends_a_team_from_the_terminal(dsh, model):
    captain, requests = busy_family(dsh, model)
    eventually(lambda: len({request.session_id for request in requests()}) == 3)

    cli_of(dsh).ok("team", "end", team_of(dsh, captain)["id"])

    made = len(requests())
    assert (at_rest(captain), at_rest(captain), len(requests())) == (True, True, made)
    assert heard(captain, "The person has ended your team")


def test_a_reassigned_task_starts_once_the_old_holders_command_has_ended(dsh, model, bubblewrap):
    captain = dsh.session()
    log = captain.cwd / "log"
    scribble = "while true; do echo a >> log; sleep 0.02; done"
    sizes = []

    def work(request):
        if "You are a (" in request.new_text:
            return ToolCall("bash", command=scribble, description="Edit")
        if "You are b (" in request.text and "Task t1 is yours" in request.new_text:
            sizes.append(log.stat().st_size)
            return diligent_member(request)
        return None

    model.script(is_member, work)
    create(captain, "ab", [task("a")])
    eventually(log.exists)

    cli_of(dsh).ok("task", "assign", team_of(dsh, captain)["id"], "t1", "b")

    eventually(lambda: heard(captain, "All tasks are done"))
    assert sizes == [log.stat().st_size]
    assert captain.call("team_status")["members"][0]["state"] == "idle"
    captain.call("team_delete")


def test_a_members_open_request_ends_with_the_team(dsh, model):
    cli, captain = cli_of(dsh), dsh.session()
    dearer = ToolCall("spawn_model_subagent", prompt="Think", model="deepseek-pro")
    model.script(is_member, lambda _: dearer)
    scout = create(captain, ["scout"], [task("scout")])["scout"]
    dsh.question(captain.id)
    (request,) = [each for each in cli.json("approvals") if each["sessionId"] == scout]

    captain.call("team_delete")

    assert "already retracted" in cli.run("approve", request["id"]).stderr
    eventually(lambda: not dsh.dialogs(captain.id))
    assert scout not in cli.ok("approvals", "--json")
    assert (at_rest(captain), len(model.requests(scout))) == (True, 1)


def test_a_budget_is_raised_after_a_no_and_by_a_yes_that_comes_after_a_restart(spare_dsh, model):
    dsh = spare_dsh
    cli, captain = cli_of(dsh), dsh.session()
    model.script(is_member, diligent_member)
    create(captain, [recruit("a")], [task("a") for _ in range(6)], budgetTokens=20)
    dsh.question(captain.id).choose("Deny")
    eventually(lambda: "budget is used up" in cli.ok("team", "list") and not cli.json("approvals"))

    cli.ok("team", "budget", "T", "1,000")
    eventually(lambda: heard(captain, "All tasks are done"))
    cli.ok("team", "budget", "T", "1")
    assert cli.json("approvals") == []  # A finished team has no use for more.
    spent = team_of(dsh, captain)["tokens"]["spent"]
    cli.ok("team", "budget", "T", spent)
    captain.call("team_create_task", **task("a", title="One more"))
    (request,) = eventually(lambda: cli.json("approvals"))
    dsh.restart()
    cli.ok("approve", request["id"])

    eventually(lambda: team_of(dsh, captain)["counts"] == {"completed": 7})
