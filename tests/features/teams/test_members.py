"""Forming a team, mail within it, and ending it."""

import pytest

from dsh_switchboard.services.mail.delivery import Delivery
from tests.support.teams import recruit, task


async def test_ids_may_be_in_any_script_and_compare_without_case(world, team):
    crew = await team("")
    names = ["前端", "测试", "QA", "qa", "Captain", "two words"]

    added = await crew.captain.call("team_add_members", members=list(map(recruit, names)))
    sent = await crew.captain.call("team_send_message", to="Qa", text="Hello")

    reasons = [each.get("reason") for each in added["results"]]
    assert reasons == [None, None, None, "duplicate-member", "reserved-id", "invalid-argument"]
    assert (sent["to"], sent["delivered"]) == ("QA", "live")
    assert "Hello" in world.actor(added["results"][2]["member"]["sessionId"]).inbox[0]


@pytest.mark.parametrize("to", ["buidler", "role of builder"])
async def test_a_wrong_recipient_gets_the_ids_and_the_nearest(team, to):
    crew = await team("tester builder")

    refused = await crew.captain.call("team_send_message", to=to, text="x")

    assert (refused["allowed"], refused["nearest"]) == (["captain", "tester", "builder"], "builder")
    assert (await crew.captain.call("message_status"))["count"] == 0


@pytest.mark.parametrize("wrong", ["model", "reasoningEffort", "mode", "sandbox"])
async def test_a_bad_member_lists_what_is_allowed_and_its_tasks_wait_for_it(world, wrong):
    captain = await world.session()
    members = [recruit("a", **{wrong: "nope"}), recruit("b")]

    created = await captain.call("team_create", name="T", members=members, tasks=[task("a")])

    assert created["memberResults"][0]["allowed"]
    assert [member["id"] for member in created["team"]["members"]] == ["b"]
    assert (created["team"]["tasks"][0]["cause"], len(world.dsh.stored)) == ("no-member", 2)
    added = await captain.call("team_add_member", **recruit("a"))
    a = world.actor(added["member"]["sessionId"])
    await a.end_turn()
    await world.eventually(lambda: a.inbox)


async def test_a_failed_spawn_leaves_no_member(world, team):
    crew = await team("")
    world.dsh.fail("agents.spawn")

    assert (await crew.captain.call("team_add_member", **recruit("a")))["reason"] == "host-error"
    assert (await crew.captain.call("team_status"))["members"] == []


async def test_a_wrong_task_refuses_the_whole_team_and_each_mistake_is_named(world):
    captain = await world.session()
    wrong = [task("buidler"), task(reviewer="tester"), task(None, "t9"), task(None, "Work")]
    tasks = [task("Builder"), *wrong, task("builder", reviewer="BUILDER"), task(captain.id, "T2")]

    refused = await captain.call("team_create", name="T", members=[recruit("builder")], tasks=tasks)

    assert (refused["ok"], refused["reason"]) == (False, "unknown-member")
    assert [each["taskId"] for each in refused["taskResults"]] == ["t2", "t3", "t4", "t5", "t6"]
    assert "Did you mean builder?" in refused["error"]
    assert not (await captain.call("team_status"))["inTeam"]
    assert list(world.dsh.stored) == [captain.id]


async def test_a_captain_whose_member_did_not_start_is_not_told_to_rest(world):
    captain = await world.session()
    world.dsh.fail("agents.spawn")
    tasks = [task("a"), task("a", "t1"), task("captain", reviewer="a")]

    created = await captain.call("team_create", name="T", members=[recruit("a")], tasks=tasks)

    assert "End your turn" not in created["note"]
    assert all(words in created["note"] for words in ("start: a.", "tasks (2)", "reviews (1)"))
    assert created["team"]["tasks"][0]["stalled"] and len(created["team"]["tasks"]) == 3


async def test_only_the_captain_adds_and_the_seventeenth_is_refused(team):
    crew = await team(" ".join(f"m{n}" for n in range(16)))

    assert (await crew.captain.call("team_add_member", **recruit("x")))["reason"] == "team-full"
    assert (await crew["m0"].call("team_add_member", **recruit("x")))["reason"] == "restricted"
    assert (await crew.captain.call("team_create", name="U"))["reason"] == "already-in-team"


async def test_members_and_mail_wait_for_a_free_slot(world):
    captain = await world.session()
    world.dsh.mail.slots = 1
    members, tasks = [recruit("a"), recruit("b")], [task("a"), task("b")]

    created = await captain.call("team_create", name="T", members=members, tasks=tasks)

    a_id, b_id = (each["member"]["sessionId"] for each in created["memberResults"])
    # They start at once, so either may get the slot.
    (waiting,) = (each for each in created["memberResults"] if "note" in each)
    assert "as soon as it can" in waiting["note"]
    assert {a_id, b_id} - world.dsh.stored.keys() == {waiting["member"]["sessionId"]}
    done = set()
    while len(done) < 2:
        live = await world.eventually(
            lambda: [s for s in world.dsh.stored.values() if s.parent and s.host]
        )
        actor = world.actor(live[0].id)
        if await actor.step():
            task_id = "t1" if actor.id == a_id else "t2"
            assert (await actor.call("team_update_task", taskId=task_id, status="completed"))["ok"]
            done.add(actor.id)
        await actor.end_turn()
    assert done == {a_id, b_id}


async def test_a_waiting_member_gives_up_its_slot_to_one_with_mail(world, team, pass_time):
    crew = await team("a b")
    world.dsh.mail.slots = 1
    await crew.captain.call("team_send_message", to="a", text="Wait")
    await crew["a"].step()
    await crew.captain.call("team_create_task", **task("b"))
    await crew.schedule()
    await pass_time(4000)

    assert (await crew["a"].call("team_wait"))["wokenBy"] == "slot-needed"


async def test_a_reservation_that_a_crash_interrupted_is_spawned_once(world, team):
    crew = await team("")
    world.dsh.mail.slots = 0
    await crew.captain.call("team_add_member", **recruit("a"))

    await world.node.restart()
    await crew.captain.load()

    await world.eventually(lambda: len(world.dsh.stored) == 2)
    await crew.schedule()
    assert [each["state"] for each in (await crew.captain.call("team_status"))["members"]] == [
        "working"
    ]


async def test_a_paused_captain_starts_nobody(world, team):
    crew = await team("a")
    await crew.captain.call("set_domain_state", state="paused", scope="project", domain="shop")

    refused = await crew.captain.call("team_add_member", **recruit("b"))
    sent = await crew.captain.call("team_send_message", to="a", text="x")
    await crew.captain.call("team_create_task", **task("a"))
    await crew.schedule()

    assert (refused["reason"], sent["pausedScopes"]) == ("domain-paused", ["project"])
    assert (crew["a"].state.host, await crew.causes()) == (None, {"t1": "paused"})


async def test_deleting_stops_everyone_withdraws_mail_and_names_who_runs_on(world, team):
    crew = await team("a b", [task("a"), task("b", "t1")])
    await crew.take("a")
    grandchild = await world.session(parent=crew["a"])
    unread = await crew.captain.call("team_send_message", to="a", text="More")

    deleted = await crew.captain.call("team_delete")
    await world.hub.get(Delivery).sweep()
    await world.settle()

    assert (deleted["notStopped"], crew["a"].state.host, grandchild.state.host) == ([], None, None)
    state = await crew.captain.call("message_status", id=unread["messageId"])
    assert state["messages"][0]["status"] == "withdrawn"
    assert not (await crew.captain.call("team_status"))["inTeam"]

    stuck = await team("c", [task("c")])
    await stuck.take("c")
    world.dsh.fail("agents.stop")
    assert (await stuck.captain.call("team_delete"))["notStopped"] == [stuck["c"].id]


async def test_a_top_level_session_is_enlisted_and_dispatched_like_any_member(world, team):
    crew = await team("", [task(description="The details")])
    veteran = crew.members["v"] = await world.session()

    wrong = await crew.captain.call(
        "team_add_member", **recruit("v", sessionId=veteran.id, model="x")
    )
    await crew.captain.call("team_add_member", **recruit("v", sessionId=veteran.id))

    assert wrong["reason"] == "invalid-argument"
    assert "You are v (role of v)" in (await veteran.turn())[0]
    assert await crew.take("v") == "t1"
    await crew.captain.call("team_delete")
    await world.settle()
    assert (bool(veteran.state.host), "has ended" in veteran.inbox[0]) == (True, True)
