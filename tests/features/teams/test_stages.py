"""Command checks and review, in teams that share one checkout."""

import psutil
import pytest

from dsh_switchboard.admin import controls as person
from dsh_switchboard.admin.teams import controls
from dsh_switchboard.services import audit
from tests.support.code import command
from tests.support.teams import recruit, task


def review(crew, name, verdict, notes=None):
    return crew[name].call("team_review_task", taskId="t1", verdict=verdict, notes=notes)


async def test_a_failing_command_keeps_the_task_with_its_holder_until_the_third_time(coders):
    check = command("seq 5000; echo 坏了 >&2; exit 3")
    crew = await coders("a", [task("a"), task("a", "t1")], isolate=False, checks=[check])

    assert (await crew.do("a", "t1"))["cause"] == "checking"
    told = await crew.mail("a", "is back with you")
    assert "exited with 3" in told and "5000\n坏了" in told and len(told) < 4500
    assert crew.captain.inbox == []
    await crew.hand_in("a", "t1")
    await crew.do("a", "t1")

    assert "Turned down 3 times" in await crew.mail("captain", "t1 .* failed")
    assert await crew.causes() == {"t1": None, "t2": "dependency-failed"}


async def test_checks_run_where_the_holder_works_whoever_reports(world, coders):
    checks = [[{"type": "file", "target": "here"}], [command("test -f here")]]
    crew = await coders("a", [task("a", checks=each) for each in checks], isolate=False)
    (world.root / "shop" / "inner").mkdir()
    (world.root / "shop" / "inner" / "here").touch()

    for task_id in ("t1", "t2"):
        await crew.mail("a", f"Task {task_id} is")
        await crew["a"].move_to(world.root / "shop" / "inner")
        await crew.captain.call("team_update_task", taskId=task_id, status="completed")
        await crew.until(task_id, status="completed")
        if crew["a"].state.host:
            await crew["a"].end_turn()


async def test_a_command_has_no_more_rights_than_its_writer(world):
    captain = await world.session()
    captain.state.permission = "read-only"
    own = task("captain", checks=[command("true")])
    await captain.call("team_create", name="T", tasks=[own])
    captain.state.permission = "danger-full-access"
    await captain.call("team_claim_task", taskId="t1")

    await captain.call("team_update_task", taskId="t1", status="completed")

    (ran,) = await world.eventually(lambda: world.dsh.commands.ran)
    assert ran.confined and not ran.root.startswith(captain.state.cwd)


async def test_with_no_sandbox_the_person_is_asked_for_the_command(world):
    captain, world.dsh.commands.has_sandbox = await world.session(), False
    wanted = {"name": "T", "checks": [command("make test")]}

    asked = await captain.call("team_create", **wanted)

    assert asked["escalations"] == ['run "make test" with no sandbox']
    assert not (await captain.call("team_status"))["inTeam"]
    isolated = await captain.call("team_create", name="T", isolate=True)
    assert isolated["reason"] == "sandbox-unavailable"


@pytest.mark.parametrize("ending", ["timeout", "halt", "end"])
async def test_no_process_outlives_a_check(world, shop, coders, ending):
    seconds = 1 if ending == "timeout" else 600
    check = command("sleep 600 & echo $! > pid; wait", timeoutSeconds=seconds)
    crew = await coders("a", [task("a", checks=[check])], isolate=False)
    await crew.do("a", "t1")
    file = shop.path / "pid"
    child = psutil.Process(int(await world.eventually(lambda: file.exists() and file.read_text())))

    if ending == "halt":
        await person.set_state(world.person, "paused", "all", halt=True)
    elif ending == "end":
        await controls.end(world.person, "T")
    else:
        assert "did not finish in 1 s" in await crew.mail("a", "is back")

    await world.eventually(lambda: not child.is_running() or child.status() == "zombie")


async def test_a_check_that_a_restart_cut_off_runs_again(world, shop, coders):
    check = command("test -f second || { touch second; sleep 600; }")
    crew = await coders("a", [task("a", checks=[check])], isolate=False)
    await crew.do("a", "t1")
    await world.eventually((shop.path / "second").exists)

    await world.node.restart()

    await crew.until("t1", status="completed")


async def test_a_commit_must_be_new_and_reached(shop, coders):
    dangling = shop.git("commit-tree", "HEAD^{tree}", "-m", "Lost")
    checks = [{"type": "git-commit", "target": each} for each in (" New", dangling)]
    crew = await coders("a", [task("a", checks=checks)], isolate=False)
    await crew.mail("a", "Task t1")

    refused = await crew["a"].call("team_update_task", taskId="t1", status="completed")
    assert [each["verified"] for each in refused["checks"]] == [False, False]

    shop.commit("Work", {"price": "2"})
    shop.git("tag", "found", dangling)
    assert (await crew.hand_in("a", "t1"))["status"] == "completed"


async def test_a_rejection_returns_the_task_and_dependents_wait_for_the_approval(coders):
    crew = await coders("a b c", [task("a", reviewer="B"), task("c", "t1")], isolate=False)
    await crew.do("a", "t1", {"price": "2\n"})

    assert "-1\n+2" in await crew.mail("b", "Review t1")
    assert await crew.causes() == {"t1": "in-review", "t2": "dependency"}
    assert (await review(crew, "b", "reject"))["reason"] == "invalid-argument"
    for name in "ac":
        assert (await review(crew, name, "approve"))["reason"] == "not-reviewer"
    await review(crew, "b", "reject", "Too cheap")
    assert (await review(crew, "b", "approve"))["reason"] == "invalid-transition"
    assert "Too cheap" in await crew.mail("a", "is back with you")
    await crew.hand_in("a", "t1", {"price": "3\n"})
    await crew.mail("b", "Review t1")
    await review(crew, "b", "approve")

    await crew.mail("c", "Task t2 is yours")


async def test_a_reviewer_never_holds_the_task(coders):
    crew = await coders("a", [task(reviewer="a")], isolate=False)
    await crew.schedule()

    assert not (await crew.captain.call("team_create_task", **task("a", reviewer="a")))["ok"]
    assert crew["a"].inbox == []
    assert not (await crew["a"].call("team_claim_task", taskId="t1"))["ok"]
    moved = await crew.captain.call("team_update_task", taskId="t1", status="pending", assignee="a")
    assert not moved["ok"]


async def test_a_silent_reviewer_is_a_stall_and_the_captain_takes_its_place(coders, pass_time):
    crew = await coders("a b", [task("a", reviewer="b")], isolate=False)
    await crew.do("a", "t1")
    await crew.mail("b", "Review t1")
    await crew["b"].end_turn()
    for _ in range(2):
        await pass_time(20_000)
        await crew.schedule()
    await crew.mail("captain", "waits for b's review, and b ended its turn")

    await crew.captain.call("team_remove_member", memberId="b")

    await crew.mail("captain", "Review t1")
    await crew.captain.call("team_add_member", **recruit("d"))
    done = await crew.captain.call("team_review_task", taskId="t1", verdict="approve")
    assert done["status"] == "completed"


async def test_the_person_overrules_either_way_and_it_is_audited(world, coders, cli):
    crew = await coders("a b", [task("a", reviewer="b")], isolate=False)
    await crew.do("a", "t1")
    await crew.mail("b", "Review t1")

    assert not (await cli.beside("task", "reject", "T", "t1", "--note", "Not so")).returncode
    await crew.mail("a", "Not so")
    assert "t1 is completed" in (await cli.beside("task", "accept", "T", "t1")).stdout

    await world.eventually(lambda: not crew["a"].state.running)
    entries = await world.store.read(audit.recent, 2)
    assert [each.action for each in entries] == ["accepted", "rejected"]
