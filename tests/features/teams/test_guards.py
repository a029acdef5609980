"""What a team refuses, and that a refusal leaves it as it was."""

import anyio
import pytest

from dsh_switchboard.admin.controls import answer
from dsh_switchboard.admin.teams import controls, task_controls
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams.forming import captain
from dsh_switchboard.features.teams.tools import mail
from dsh_switchboard.services.approvals import approvals
from tests.support.teams import recruit, task


async def enlist(world, crew):
    """A member that is a top-level session, so that its role bars it from no tool."""
    veteran = crew.members["v"] = await world.session()
    await crew.captain.call("team_add_member", **recruit("v", sessionId=veteran.id))
    return veteran


async def member_ids(crew):
    return [each["id"] for each in (await crew.captain.call("team_status"))["members"]]


async def budget_of(crew):
    return (await crew.captain.call("team_status"))["tokens"]["budget"]


async def pause(world, session):
    await world.as_person("set_domain_state", state="paused", scope="session", domain=session.id)


def while_the_person_is_asked(monkeypatch, meanwhile):
    async def authorize(call, *needs):
        await meanwhile()

    monkeypatch.setattr(captain, "authorize", authorize)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("team_delete", {}),
        ("team_create_task", task()),
        ("team_add_member", recruit("x")),
        ("team_add_members", {"members": [recruit("x")]}),
    ],
)
async def test_a_member_cannot_do_what_is_the_captains(world, team, tool, arguments):
    crew = await team("a", [task("a")])
    veteran = await enlist(world, crew)
    before = await crew.tasks()

    assert (await veteran.call(tool, **arguments))["reason"] == "not-captain"
    assert (await crew["a"].call(tool, **arguments))["reason"] == "restricted"
    assert (await crew.tasks(), await member_ids(crew)) == (before, ["a", "v"])


@pytest.mark.parametrize("plan", [{"assignee": "b"}, {"dependencies": []}])
async def test_a_member_cannot_replan_even_its_own_task(team, plan):
    crew = await team("a b", [task("a")])
    await crew.take("a")
    before = await crew.tasks()

    refused = await crew["a"].call("team_update_task", taskId="t1", status="pending", **plan)

    assert (refused["reason"], await crew.tasks()) == ("not-captain", before)


@pytest.mark.parametrize(
    "update", [{"status": "cancelled", "assignee": "a"}, {"status": "claimed", "dependencies": []}]
)
async def test_a_new_plan_goes_only_with_status_pending(team, update):
    crew = await team("a", [task("captain")])
    before = await crew.tasks()

    refused = await crew.captain.call("team_update_task", taskId="t1", **update)

    assert (refused["reason"], await crew.tasks()) == ("invalid-argument", before)


@pytest.mark.parametrize(("rule", "budget"), [("deny", 10), ("allow", 20)])
async def test_a_rule_for_budgets_decides_and_nobody_is_asked(world, team, rule, budget):
    await world.configure(approval={"rules": {"budget": rule}})
    crew = await team("a", [task("a")], budgetTokens=10)
    await crew.take("a")

    world.dsh.holds.spend(crew["a"].id, 10)
    await crew.schedule()

    assert (await budget_of(crew), await world.store.read(approvals.pending)) == (budget, [])
    await world.eventually(lambda: world.dsh.holds.is_held(crew["a"].id) == (rule == "deny"))


async def test_a_rule_against_budgets_also_refuses_the_captain(world, team):
    await world.configure(approval={"rules": {"budget": "deny"}})
    crew = await team("a", budgetTokens=10)

    refused = await crew.captain.call("team_create", name="T", budgetTokens=20)

    assert (refused["reason"], await budget_of(crew)) == ("denied", 10)


@pytest.mark.parametrize(
    ("who", "arguments"),
    [
        ("v", {}),
        ("captain", {"name": "U"}),
        ("captain", {"budgetTokens": 5}),
        ("captain", {"tasks": [task()]}),
        ("captain", {"members": [recruit("x")]}),
    ],
)
async def test_only_the_captains_bare_repeat_raises_a_budget(world, team, who, arguments):
    await world.configure(approval={"rules": {"budget": "allow"}})
    crew = await team("", budgetTokens=10)
    caller = await enlist(world, crew) if who == "v" else crew.captain

    refused = await caller.call("team_create", **{"name": "T", "budgetTokens": 20} | arguments)

    assert (refused["reason"], await budget_of(crew)) == ("already-in-team", 10)


async def test_a_session_is_in_one_team_at_a_time(world, team):
    first, second = await team(""), await team("")
    veteran = await enlist(world, first)

    for session in (veteran, first.captain, second.captain):
        refused = await second.captain.call("team_add_member", **recruit("x", sessionId=session.id))
        assert refused["reason"] == "already-in-team"

    assert (await member_ids(first), await member_ids(second)) == (["v"], [])


async def test_a_subagent_or_a_paused_session_is_not_enlisted(world, team):
    crew, paused = await team(""), await world.session()
    child = await world.session(parent=crew.captain)
    await pause(world, paused)

    for session, reason in ((child, "restricted"), (paused, "domain-paused")):
        refused = await crew.captain.call("team_add_member", **recruit("x", sessionId=session.id))
        assert refused["reason"] == reason

    assert await member_ids(crew) == []


@pytest.mark.parametrize(
    ("tool", "arguments"), [("team_delete", {}), ("team_remove_member", {"memberId": "late"})]
)
async def test_nobody_is_spawned_after_its_place_is_gone(world, team, monkeypatch, tool, arguments):
    crew = await team("")
    while_the_person_is_asked(monkeypatch, lambda: crew.captain.call(tool, **arguments))

    refused = await crew.captain.call("team_add_member", **recruit("late"))

    assert (refused.get("reason"), list(world.dsh.stored)) == ("no-team", [crew.captain.id])


async def test_a_pause_that_comes_during_the_question_delays_the_spawn(world, team, monkeypatch):
    crew = await team("")
    while_the_person_is_asked(monkeypatch, lambda: pause(world, crew.captain))

    added = await crew.captain.call("team_add_member", **recruit("late"))

    assert list(world.dsh.stored) == [crew.captain.id]
    assert "Paused" in added["note"]


async def test_a_call_that_waits_for_the_person_ends_with_the_team(world, team):
    await world.configure(approval={"wait_seconds": 60})
    crew = await team("")

    async def end():
        await world.eventually(lambda: world.store.read(approvals.pending))
        await controls.end(world.person, "T")

    async with anyio.create_task_group() as group:
        group.start_soon(end)
        refused = await crew.captain.call("team_add_member", **recruit("x", model="deepseek-pro"))

    assert (refused["reason"], await world.store.read(approvals.pending)) == ("denied", [])


async def test_a_member_that_has_not_started_gets_no_task_and_no_mail(world, team, monkeypatch):
    crew = await team("", [task("captain")])
    world.dsh.mail.slots = 0
    await crew.captain.call("team_add_member", **recruit("a"))
    monkeypatch.setattr(mail, "_START_SECONDS", 0.01)

    claimed = await crew.captain.call("team_claim_task", taskId="t1", memberId="a")
    sent = await crew.captain.call("team_send_message", to="a", text="x")

    assert (claimed["reason"], sent["reason"]) == ("member-starting", "member-starting")
    assert (await crew.tasks())["t1"]["assignee"] == "captain"
    assert (await crew.captain.call("message_status"))["count"] == 0


async def test_a_full_board_takes_no_task(team, monkeypatch):
    monkeypatch.setattr(tasks, "LIMIT", 1)
    crew = await team("", [task()])

    refused = await crew.captain.call("team_create_task", **task(title="More"))

    assert (refused["reason"], list(await crew.tasks())) == ("too-many-tasks", ["t1"])


async def test_a_check_that_cannot_be_run_does_not_pass(team):
    check = {"type": "text-in-file", "target": "x", "path": "../outside.md"}
    crew = await team("a", [task("a", checks=[check])])

    refused = await crew.finish("a")

    assert (refused["reason"], (await crew.tasks())["t1"]["status"]) == ("checks-failed", "claimed")


async def test_the_captain_cannot_be_removed(team):
    crew = await team("a")

    refused = await crew.captain.call("team_remove_member", memberId="captain")

    assert (refused["reason"], await member_ids(crew)) == ("invalid-argument", ["a"])


async def test_the_person_cannot_hand_a_team_to_who_could_not_lead_it(world, team, peers):
    crew, archived = await team("a"), await world.session()
    child, peer = await world.session(parent=crew.captain), await peers.join("web")
    await world.dsh.sessions.set_archived(archived.id, True)
    await world.settle()

    for heir, reason in (child, "restricted"), (peer, "restricted"), (archived, "session-archived"):
        with pytest.raises(Refusal) as raised:
            await controls.hand_over(world.person, "T", heir.id)
        assert raised.value.reason == reason

    assert (await crew.captain.call("team_status"))["youAreCaptain"]


async def test_a_paused_session_cannot_ask_to_take_over(world, team):
    _, heir = await team(""), await world.session()
    await pause(world, heir)

    refused = await heir.call("team_take_over", team="T")

    assert (refused["reason"], await world.store.read(approvals.pending)) == ("domain-paused", [])


async def test_a_yes_to_a_take_over_is_not_for_the_next_captain(world, team):
    _, heir, other = await team(""), await world.session(), await world.session("Captain")
    asked = await heir.call("team_take_over", team="T")
    await world.store.write(answer, asked["approvalId"], True, "board")
    await controls.hand_over(world.person, "T", other.id)

    assert (await heir.call("team_take_over", team="T"))["reason"] == "needs-approval"


async def test_a_paused_member_does_not_move_to_a_session_that_is_not_paused(world, team):
    crew, heir = await team("a"), await world.session()
    await pause(world, crew["a"])

    await controls.hand_over(world.person, "T", heir.id)
    await crew.schedule()

    assert await world.store.read(members.of_session, crew["a"].id)


async def test_the_person_cannot_reopen_or_cancel_what_is_completed(world, team):
    crew = await team("a b", [task("a")])
    await crew.finish("a")

    for control, more in (task_controls.assign, ("b", None)), (task_controls.cancel, ()):
        with pytest.raises(Refusal) as raised:
            await control(world.person, "T", "t1", *more)
        assert raised.value.reason == "invalid-transition"

    assert (await crew.tasks())["t1"]["status"] == "completed"


async def test_the_person_may_cancel_twice_and_then_assign(world, team):
    crew = await team("a", [task("captain")])

    for _ in range(2):
        assert await task_controls.cancel(world.person, "T", "t1") == "t1 is cancelled."
    await task_controls.assign(world.person, "T", "t1", "a", None)

    assert await crew.take("a") == "t1"


async def test_a_retried_task_does_not_wait_for_a_member_that_is_gone(world, team):
    crew = await team("a b", [task("a")])
    await task_controls.cancel(world.person, "T", "t1")
    await controls.remove(world.person, "T", "a")

    await task_controls.retry(world.person, "T", "t1", None)

    assert (await crew.tasks())["t1"]["assignee"] is None
