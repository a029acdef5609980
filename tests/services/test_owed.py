"""What a session is owed is kept until it is done, and no retry goes on for ever."""

import pytest

from dsh_switchboard.admin import controls
from dsh_switchboard.core.clock import DAY_MS
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.hub import supervision
from dsh_switchboard.services.mail import owed_wakes, waking
from tests.services.test_authority import PRO, answer
from tests.support.teams import task


async def test_a_wake_outlives_a_host_that_dies_with_the_mail_unread(world):
    sender, woken, queued = [await world.session() for _ in range(3)]
    await sender.call("session_send", targetSessionId=woken.id, text="Now", wake=True)
    await sender.call("session_send", targetSessionId=queued.id, text="Whenever")

    await world.node.restart()

    await world.eventually(lambda: woken.inbox)
    assert queued.state.host is None


async def test_mail_that_was_read_or_stopped_or_came_from_a_subagent_wakes_nobody(world):
    sender, read, stopped, third = [await world.session() for _ in range(4)]
    child = await world.session(parent=sender)
    for by, target in ((sender, read), (sender, stopped), (child, third)):
        await by.call("session_send", targetSessionId=target.id, text="Now", wake=True)
    await read.turn()
    await stopped.end_turn("stopped")

    await world.node.restart()

    assert await world.store.read(owed_wakes.everything) == []


async def test_a_wake_that_keeps_failing_is_given_up_and_its_sender_told(world, monkeypatch):
    monkeypatch.setattr(waking, "FIRST_RETRY_MS", 1)
    monkeypatch.setattr(owed_wakes, "HEAD_START_MS", 0)
    sender, target = await world.session(), await world.session()
    await target.unload()
    world.dsh.fail("sessions.wake")

    sent = await sender.call("session_send", targetSessionId=target.id, text="Now", wake=True)

    assert "could not be woken" in (await world.eventually(lambda: sender.inbox))[0]
    assert sum(name == "sessions.wake" for name, _ in world.dsh.calls) == 1 + waking.ATTEMPTS
    await target.load()
    assert (sent["delivered"], len(target.inbox)) == ("queued", 1)


async def test_mail_that_keeps_meeting_a_host_error_fails_and_its_sender_is_told(
    world, monkeypatch
):
    monkeypatch.setattr(supervision, "_LONGEST_PAUSE_SECONDS", 0.001)
    sender, target = await world.session(), await world.session()
    deliver = world.dsh.mail.deliver

    async def choke(session_id, parent_id, earlier, letters):
        if any("Poison" in letter.text for letter in letters):
            raise Refusal("host-error", "Choked")
        return await deliver(session_id, parent_id, earlier, letters)

    world.dsh.mail.deliver = choke
    sent = await sender.call("session_send", targetSessionId=target.id, text="Poison")

    notice = (await world.eventually(lambda: sender.inbox))[0]
    assert f"will not arrive (host-error): {sent['messageId']}" in notice
    after = await sender.call("session_send", targetSessionId=target.id, text="Fine")
    assert (after["delivered"], len(target.inbox)) == ("live", 1)


@pytest.mark.parametrize("answered_first", [True, False])
async def test_an_answer_reaches_a_session_whose_waiting_call_died(world, answered_first):
    caller = await world.session()
    need = approvals.Need("model", "pro", lambda: "use a dearer model")
    waiting = {"awaited_ms": DAY_MS, "waiter": world.hub.process.id}
    asked = await world.store.write(approvals.request, caller.id, "set_model", [need], **waiting)

    if answered_first:
        await answer(world, {"approvalId": asked.id}, allow=True)
        assert caller.inbox == []
    await world.node.restart()
    if not answered_first:
        await answer(world, {"approvalId": asked.id}, allow=True)

    (notice,) = await world.eventually(lambda: caller.inbox)
    assert "Repeat the same set_model call" in notice


async def test_a_yes_given_during_a_long_halt_still_works_after_it(world, pass_time):
    caller = await world.session()
    asked = await caller.call("set_model", **PRO)
    await controls.set_state(world.person, "paused", "all", halt=True)
    await answer(world, asked, allow=True)

    await pass_time(DAY_MS // 2)
    await controls.set_state(world.person, "active", "all")

    assert "Repeat the same" in (await caller.step())[0]
    assert (await caller.call("set_model", **PRO))["ok"]


async def test_a_subagents_no_lasts_until_its_top_level_session_is_prompted(world, pass_time):
    parent, stranger = await world.session(), await world.session()
    child = await world.session(parent=parent)
    await answer(world, await child.call("model_call", prompt="a", **PRO), allow=False)

    await pass_time(2 * DAY_MS)
    await stranger.prompt()
    assert (await child.call("model_call", prompt="b", **PRO))["reason"] == "denied"
    await parent.prompt()
    assert (await child.call("model_call", prompt="c", **PRO))["reason"] == "needs-approval"


async def test_a_halted_team_goes_on_after_a_restart_and_each_member_is_told_once(world, team):
    crew = await team("a b", [task("a")])
    await crew.take("a")
    await controls.set_state(world.person, "paused", "all", halt=True)
    await crew.captain.call("team_create_task", **task("b"))

    await world.node.restart()
    await controls.set_state(world.person, "active", "all")

    await world.eventually(lambda: crew["a"].inbox and crew["b"].inbox)
    await crew.schedule()
    assert (len(crew["a"].inbox), "Task t2 is yours" in crew["b"].inbox[0]) == (1, True)


async def test_a_used_up_budget_is_a_hold_that_every_listing_shows(world, team, cli):
    crew = await team("a", [task("a")], budgetTokens=100)
    await crew.take("a")
    helper = await world.session(parent=crew["a"])

    world.dsh.holds.spend(helper.id, 100)
    await world.settle()
    await world.configure()

    sent = await crew.captain.call("session_send", targetSessionId=helper.id, text="x")
    (mail,) = (await crew.captain.call("message_status", id=sent["messageId"]))["messages"]
    (found,) = (await crew.captain.call("session_find", query=crew["a"].id))["sessions"]
    status = {row["id"]: row for row in cli.json("status")}
    assert mail["waitingFor"] == "the end of the used-up budget of team T"
    assert (found["running"], found["heldBy"]) == (False, "the used-up budget of team T")
    assert (status[helper.id]["state"], await crew.causes()) == ("over-budget", {"t1": "budget"})
    assert (await crew.captain.call("team_status"))["tokens"]["spent"] == 100
