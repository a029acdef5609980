"""Taking a team over, removing a member and leaving, and a team whose captain has gone."""

from dsh_switchboard.admin.controls import answer
from dsh_switchboard.features.teams.diagnosis.offline import ABANDONED_AFTER_MS
from dsh_switchboard.features.teams.notices.outbox import BATCH_MS
from dsh_switchboard.services.approvals import approvals
from tests.support.teams import recruit, task


async def archive(world, session, archived=True):
    await world.dsh.sessions.set_archived(session.id, archived)
    await world.settle()


async def take_over(world, heir, name="T"):
    asked = await heir.call("team_take_over", team=name)
    assert asked["reason"] == "needs-approval"
    await world.store.write(answer, asked["approvalId"], True, "board")
    return await heir.call("team_take_over", team=name)


async def moved(world, heir, name):
    """The member, once it is the heir's subagent."""

    async def look():
        (row,) = (m for m in (await heir.call("team_status"))["members"] if m["id"] == name)
        state = world.dsh.stored.get(row["sessionId"])
        return state and state.parent == heir.id and world.actor(state.id)

    return await world.eventually(look)


async def enlist(world, crew, name="v"):
    veteran = crew.members[name] = await world.session()
    await crew.captain.call("team_add_member", **recruit(name, sessionId=veteran.id))
    return veteran


async def test_a_take_over_needs_a_yes_and_then_the_old_captain_is_refused(world, team):
    crew = await team("a", [task("a", title="Pave")])
    heir = await world.session()

    taken = await take_over(world, heir, " t ")

    assert all(part in taken["brief"] for part in ("You are the captain", "Pave"))
    for tool in ("team_delete", "team_wait"):
        assert (await crew.captain.call(tool))["reason"] == "not-captain"
    assert heir.id in (await crew.captain.call("team_status"))["note"]
    assert (await heir.call("team_take_over", team=crew.id))["ok"]
    assert (await crew.captain.call("team_create", name="Another"))["ok"]


async def test_a_member_moves_with_its_history_its_mail_and_its_count(world, team, pass_time):
    crew = await team("a", [task("a")], budgetTokens=1000)
    await crew.take("a")
    world.dsh.holds.spend(crew["a"].id, 70)
    await crew.captain.call("team_send_message", to="a", text="Unread so far")
    heir = await world.session()
    await world.node.stop()
    await pass_time(ABANDONED_AFTER_MS)  # The old captain then stays offline.
    await world.node.start()
    await heir.load()

    await take_over(world, heir)

    a = await moved(world, heir, "a")
    assert any("Task t1 is yours: Work\n\nWhen" in text for text in a.history)
    assert "carry on" in a.history[-1]
    await world.eventually(lambda: "Unread so far" in str(a.inbox))
    assert (await a.call("team_update_task", taskId="t1", status="completed"))["ok"]
    assert (await heir.call("team_status"))["members"][0]["tokens"] == {
        "scripted/deepseek-flash": 70
    }


async def test_who_cannot_take_over_is_told_why_before_anyone_is_asked(world, team, cli):
    crew, other = await team("a"), await team("b")
    stranger = await world.session(project="elsewhere")

    reasons = [
        (await who.call("team_take_over", team=name))["reason"]
        for who, name in [
            (stranger, "T"),
            (stranger, "nope"),
            (stranger, crew.id),
            (other.captain, crew.id),
            (crew["a"], crew.id),
        ]
    ]

    assert reasons == ["ambiguous", "not-found", "other-workspace", "already-in-team", "restricted"]
    assert cli.json("approvals") == []


async def test_an_enlisted_member_can_become_the_captain(world, team):
    crew = await team("")
    veteran = await enlist(world, crew)

    await take_over(world, veteran)

    status = await veteran.call("team_status")
    assert (status["youAreCaptain"], status["members"]) == (True, [])


async def test_a_team_with_an_archived_captain_takes_no_new_work_until_it_is_back(world, team, cli):
    crew = await team("", [task(), task(title="Next")])
    veteran = await enlist(world, crew)
    await veteran.turn()
    assert await crew.take("v") == "t1"

    await archive(world, crew.captain)
    assert (await veteran.call("team_update_task", taskId="t1", status="completed"))["ok"]
    await veteran.end_turn()
    await crew.schedule()

    assert veteran.inbox == []
    assert (await veteran.call("team_claim_task", taskId="t2"))["reason"] == "not-ready"
    assert cli.json("team", "list")[0]["state"] == "waiting"
    await archive(world, crew.captain, False)
    assert await crew.take("v") == "t2"


async def test_an_enlisted_session_is_told_by_whom_and_can_leave(world, team, pass_time):
    crew = await team("a")
    veteran = await enlist(world, crew)
    assert f'"Captain" ({crew.captain.id}) has enlisted you' in (await veteran.turn())[0]
    await crew.captain.call("team_create_task", **task("v"))
    await crew.take("v")

    refused = await veteran.call("team_remove_member", memberId="a")
    left = await veteran.call("team_remove_member", memberId="V")

    assert (refused["reason"], left["freed"]) == ("not-captain", ["t1"])
    assert await crew.take("a") == "t1"
    await pass_time(BATCH_MS)
    await crew.schedule()
    assert "v has left the team" in crew.captain.inbox[0]
    assert (await veteran.call("team_create", name="Mine"))["ok"]


async def test_removing_a_member_stops_it_and_frees_its_tasks_and_its_id(world, team):
    crew = await team("a b", [task("a"), task("a", "t1")])
    await crew.take("a")
    child = await world.session(parent=crew["a"])
    asked = await child.call("spawn_model_subagent", prompt="x", model="deepseek-pro")

    removed = await crew.captain.call("team_remove_member", memberId="a")

    assert (removed["freed"], crew["a"].state.host, child.state.host) == (["t1"], None, None)
    assert [row["assignee"] for row in (await crew.tasks()).values()] == [None, None]
    assert await crew.take("b") == "t1"
    assert "no longer in" in (await crew["a"].call("team_claim_task", taskId="t1"))["error"]
    assert (await world.store.read(approvals.get, asked["approvalId"])).status == "retracted"
    assert (await crew.captain.call("team_add_member", **recruit("a")))["ok"]
    assert not (await crew.captain.call("team_remove_member", memberId="captain"))["ok"]


async def test_a_task_taken_from_a_session_waits_until_that_has_read_so(world, team):
    crew = await team("a")
    veteran = await enlist(world, crew)
    await veteran.turn()
    await crew.captain.call("team_create_task", **task("v"))
    await crew.take("v")

    await crew.captain.call("team_update_task", taskId="t1", status="pending", assignee="a")
    await crew.schedule()

    assert (await crew.tasks())["t1"]["why"] == "it waits for v to stop"
    assert (await crew["a"].call("team_claim_task", taskId="t1"))["reason"] == "not-ready"
    assert "Stop working on it" in (await veteran.step())[0]
    assert await crew.take("a") == "t1"


async def test_a_member_whose_spawn_was_under_way_at_the_delete_is_stopped(world, team):
    crew = await team("")

    async def delete_meanwhile(call):
        await crew.captain.call("team_delete")
        return await call()

    world.dsh.faults["agents.spawn"] = delete_meanwhile
    await crew.captain.call("team_add_member", **recruit("late"))

    (late,) = (each for each in world.dsh.stored.values() if each.parent)
    await world.eventually(lambda: late.host is None)


async def test_a_second_team_create_says_how_to_add_and_what_a_delete_loses(team):
    crew = await team("a b", [task("a")])

    error = (await crew.captain.call("team_create", name="U"))["error"]

    assert all(part in error for part in ("team_add_members", "2 members", "1 open tasks"))


async def test_teams_with_one_name_can_be_told_apart(world, team, cli):
    crews = [await team("a", [task("a")], budgetTokens=10) for _ in range(2)]
    for crew in crews:
        await crew.take("a")
        world.dsh.holds.spend(crew["a"].id, 10)
        await crew.schedule()

    for shown in (cli.ok("status"), cli.ok("approvals"), cli.run("team", "show", "T").stderr):
        assert all(crew.id in shown for crew in crews)


async def test_plan_mode_also_refuses_work_for_a_team_that_is_there(world, team):
    crew = await team("a")
    veteran, crew.captain.state.planning = await world.session(), True

    refused = [
        await crew.captain.call("team_create_task", **task("a")),
        await crew.captain.call("team_add_member", **recruit("v", sessionId=veteran.id)),
    ]

    assert [each["reason"] for each in refused] == ["plan-mode"] * 2
