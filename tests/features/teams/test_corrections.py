"""A wrong check or setup is corrected on a live team."""

import pytest

from dsh_switchboard.admin import controls
from dsh_switchboard.admin.teams.corrections import correct
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.jobs import runner
from tests.support.code import command
from tests.support.teams import recruit, task

pytestmark = pytest.mark.usefixtures("git_alone")


async def test_members_are_told_the_setup_and_the_checks(world, coders):
    crew = await coders("a", setup="echo installing", checks=[command("echo checking")])

    brief = world.dsh.teams.watched[crew.id].briefs[crew["a"].id]

    for text in ("".join(crew["a"].history), brief):
        assert "echo installing" in text and "echo checking" in text


async def test_a_copy_that_is_stuck_on_the_old_setup_goes_on_at_once(world, coders, monkeypatch):
    monkeypatch.setattr(runner, "FIRST_RETRY_SECONDS", 3600)
    crew = await coders("a", [task("a")], setup="false", checks=[command("test -e tool")])
    await crew.until("t1", stalled=True)

    await correct(world.person, "T", None, None, "touch tool")

    assert "has changed the team's setup" in await crew.mail("a", "Task t1 is yours")
    await crew.hand_in("a", "t1", {"price": "2\n"})
    await crew.until("t1", status="completed")


async def test_work_under_way_is_merged_with_the_new_setup_and_its_copy_gets_that_next(
    world, coders
):
    crew = await coders("a", [task("a"), task("a")], setup="touch old")
    await crew.do("a", "t1", {"price": "2\n"})
    await crew.mail("a", "Task t2 is yours")
    await crew.captain.call("team_create_task", **task("a", title="Last"))

    await correct(world.person, "T", ["test -e new -a ! -e old"], None, "touch new")

    assert "test -e new" in await crew.mail("a", "has changed the team's checks")
    await crew.hand_in("a", "t2", {"price": "3\n"})
    await crew.mail("a", "Task t3 is yours")
    assert (await crew.details("t2"))["status"] == "completed"
    assert [(crew.copy("a") / each).exists() for each in ("old", "new")] == [False, True]


async def test_a_check_that_is_running_gives_way_to_the_new_one(world, coders, cli):
    crew = await coders("a", [task("a", checks=[command("sleep 600")])], isolate=False)
    await crew.do("a", "t1")
    await world.eventually(lambda: "sleep 600" in str(world.dsh.commands.ran))
    file_check = '{"type":"file","target":"price"}'

    said = cli.ok("team", "correct", "t", "--task", "T1", "--check", "true", "--check", file_check)

    assert said.splitlines()[1:] == ["Checks of t1:", "- sleep 600", "+ true", f"+ {file_check}"]
    await crew.until("t1", status="completed")
    assert "is completed" in cli.run("team", "correct", "T", "--task", "t1", "--no-check").stderr
    assert "not isolated" in cli.run("team", "correct", "T", "--setup", "true").stderr
    assert cli.run("team", "correct", "T").returncode == 2


async def test_a_verdict_cannot_complete_work_that_fails_the_new_checks(world, coders):
    crew = await coders("a r", [task("a", reviewer="r")], isolate=False, checks=[command("true")])
    await crew.do("a", "t1")
    await crew.mail("r", "Review t1")

    await correct(world.person, "T", ["false"], None, None)

    assert not (await crew["r"].call("team_review_task", taskId="t1", verdict="approve"))["ok"]
    await crew.mail("a", "A check fails")


async def test_a_holder_at_rest_is_woken_and_a_failed_task_is_named(world, team):
    crew = await team("a b", [task("a"), task("b")], checks=[command("false")])
    await crew.finish("b", "failed")
    await crew.take("a")
    await crew["a"].end_turn()

    said = await correct(world.person, "T", [], None, None)

    assert f"switchboard task retry {crew.id} t2" in said
    await world.eventually(lambda: [each.wakes for each in crew["a"].state.inbox] == [True])
    assert "nothing changes" in await correct(world.person, "T", [], None, None)


@pytest.mark.parametrize("checks", [[], [command("false")]])
async def test_the_persons_check_cannot_write_where_the_team_could_not(world, checks):
    captain = await world.session("Captain")
    captain.state.permission = "read-only"
    created = await captain.call("team_create", name="T", members=[recruit("a")], checks=checks)

    await correct(world.person, "T", ["true"], None, None)

    (check,) = (await world.store.read(teams.get, created["team"]["teamId"])).checks
    assert (check.origin.writes, check.origin.confined) == (None, True)


async def test_the_persons_yes_holds_only_for_the_commands_that_they_saw(world, coders, cli):
    crew = await coders("a", [task("captain")], setup="false", checks=[command("false")])
    long = f"echo {'x' * 400} && true"
    change = {"name": "T", "setup": "true", "checks": [command(long)]}
    change["tasks"] = [{"title": "t1", "checks": [command("test -e price")]}]

    asked = await crew.captain.call("team_create", **change)
    assert long in cli.ok("approvals")
    await world.store.write(controls.answer, asked["approvalId"], True, "command line")
    other = await crew.captain.call("team_create", **change | {"checks": [command("true")]})
    assert (other["reason"], cli.json("team", "show", "T")[0]["setup"]) == (
        "needs-approval",
        "false",
    )

    assert (await crew.captain.call("team_create", **change))["ok"]
    assert (await crew.details("t1"))["checks"] == [command("test -e price"), command(long)]
    assert "Setup: true\nCheck: echo x" in cli.ok("team", "show", "T")
