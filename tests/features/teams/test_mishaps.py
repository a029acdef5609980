"""Hand-overs, stops and offers when something comes between."""

import pytest

from dsh_switchboard.admin.teams import controls, task_controls
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams import controls as team_controls
from dsh_switchboard.features.teams import records
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.dispatch import stopping
from dsh_switchboard.services.approvals import approvals
from tests.support.teams import recruit, task


async def test_a_passing_refusal_in_a_hand_over_costs_no_member(world, team):
    await team("a")
    heir = await world.session("Heir")
    world.dsh.fail("agents.spawn", "session-offline")

    await controls.hand_over(world.person, "T", heir.id)
    await world.eventually(lambda: sum(name == "agents.spawn" for name, _ in world.dsh.calls) > 1)
    await world.settle()

    assert [each["id"] for each in (await heir.call("team_status"))["members"]] == ["a"]


async def test_an_ended_teams_member_is_stopped_by_the_next_sidecar(world, team):
    crew = await team("a", [task("a")])
    await crew.take("a")
    world.dsh.fail("agents.stop")
    await world.store.write(lambda tx: team_controls.end(tx, records.get(tx, crew.id), THE_PERSON))
    await world.node.stop_sidecar()
    world.dsh.faults.clear()

    await world.node.start_sidecar()

    await world.eventually(lambda: not crew["a"].state.running)


async def test_a_stop_that_keeps_failing_is_a_stall_and_is_still_tried(world, team, pass_time):
    crew = await team("a b", [task("a")])
    await crew.take("a")
    world.dsh.fail("agents.stop")
    await task_controls.assign(world.person, "T", "t1", "b", None)
    for _ in range(5):
        await pass_time(10_000)
        await stopping.carry_out(world.hub, crew.id)
    assert await crew.causes() == {"t1": "unreachable"}

    world.dsh.faults.clear()
    await pass_time(600_000)
    await stopping.carry_out(world.hub, crew.id)

    assert await crew.take("b") == "t1"


async def test_a_member_at_work_on_an_offer_is_stopped_when_the_task_is_cancelled(world, team):
    crew = await team("a", [task()])
    await crew.take("a")

    await task_controls.cancel(world.person, "T", "t1")

    await world.eventually(lambda: not crew["a"].state.running)


async def test_waiting_for_a_job_is_no_pass_on_an_offer(world, team):
    crew = await team("a b", [task()])
    await crew.take("a")
    world.dsh.unload = lambda session: None

    await crew["a"].end_turn(jobs=["pytest"])
    await crew.schedule()

    assert crew["b"].inbox == []


async def test_a_new_captain_gets_unread_mail_and_only_the_notices_that_are_true(world, team):
    crew, heir = await team("a"), await world.session("Heir")
    await crew.captain.call("team_send_message", to="a", text="Begin")
    await crew["a"].call("team_send_message", to="captain", text="Which port?")
    await heir.unload()
    world.dsh.fail("sessions.wake", "api-unavailable")

    for session in (heir, crew.captain, heir):
        await controls.hand_over(world.person, "T", session.id)
    await heir.load()

    read = "\n".join(await heir.step())
    assert (read.count("Which port?"), read.count("Team brief"), "no longer" in read) == (
        1,
        1,
        False,
    )


async def test_requests_to_take_over_name_the_members_rights_and_end_with_a_hand_over(world, team):
    await team("a")
    rival, heir = await world.session(), await world.session()
    asked = await rival.call("team_take_over", team="T")
    assert "deepseek-flash with workspace-write" in asked["escalations"][0]

    await controls.hand_over(world.person, "T", heir.id)

    assert await world.store.read(approvals.pending) == []


async def test_handing_back_to_an_archived_captain_says_to_restore_it(world, team):
    crew = await team("a")
    await world.dsh.sessions.set_archived(crew.captain.id, True)
    await world.settle()

    with pytest.raises(Refusal, match="Restore it"):
        await controls.hand_over(world.person, "T", "captain")


async def test_an_enlisted_member_that_becomes_captain_keeps_its_task(world, team):
    crew, heir = await team(""), await world.session("Heir")
    await crew.captain.call("team_add_member", **recruit("h", sessionId=heir.id))
    await crew.captain.call("team_create_task", **task())
    await heir.call("team_claim_task", taskId="t1")

    await controls.hand_over(world.person, "T", heir.id)

    (row,) = (await heir.call("team_status"))["tasks"]
    assert (row["status"], row["assignee"]) == ("claimed", "captain")


async def test_a_note_is_not_taken_for_the_output_and_a_planner_cannot_retry(team):
    crew = await team("a", [task("a"), task("a", "t1")])
    await crew.finish("a", "failed")
    retry = {"taskId": "t1", "status": "pending", "output": "Try harder"}
    crew.captain.state.planning = True
    assert (await crew.captain.call("team_update_task", **retry))["reason"] == "plan-mode"
    crew.captain.state.planning = False
    await crew["a"].end_turn()

    await crew.captain.call("team_update_task", **retry)
    await crew.finish("a", output=None)

    assert (await crew.tasks())["t1"]["output"] is None
