"""When a member's first request is made, and when its report ends its turn, on the fake host."""

import pytest

from dsh_switchboard.features.teams.notices.for_members import NO_TASK_YET
from tests.support.teams import recruit, task


@pytest.fixture
def waits(world, monkeypatch):
    """Whether each member was started to wait for mail, by its name."""
    found, spawn = {}, world.dsh.agents.spawn

    async def noting(parent_id, child, extra_depth):
        found[child.label.split()[0]] = child.waits
        return await spawn(parent_id, child, extra_depth)

    monkeypatch.setattr(world.dsh.agents, "spawn", noting)
    return found


async def test_only_a_member_with_a_prompt_and_no_work_in_sight_starts_at_once(world, waits):
    captain = await world.session()
    members = [*map(recruit, ("assigned", "offered", "spare")), recruit("silent", prompt=None)]

    await captain.call("team_create", name="T", members=members, tasks=[task("assigned"), task()])

    assert waits == {"assigned": True, "offered": True, "spare": False, "silent": True}


async def test_the_members_of_a_plans_team_wait_and_begin_with_the_same_words(world, waits, shop):
    captain = await world.session(project="shop")
    shop.write("PLAN.md", "# Shop\n\nRound down.\n\n- [ ] Price\n")
    members = [recruit(name, prompt=f"Be {name}") for name in "ab"]

    created = await captain.call("team_create", name="T", members=members, planFile="PLAN.md")

    assert waits == {"a": True, "b": True}
    a, b = (str(world.actor(it["sessionId"]).state.log) for it in created["team"]["members"])
    assert a.index("Round down.") < a.index("Be a") < a.index("You are a")
    assert a.index("Round down.") == b.index("Round down.")


@pytest.mark.parametrize("is_taken", [False, True])
async def test_a_member_starts_on_its_prompt_if_its_offer_goes_elsewhere(world, team, is_taken):
    crew = await team("", [task()])
    added = await crew.captain.call("team_add_member", **recruit("a"))
    a = world.actor(added["member"]["sessionId"])
    if is_taken:
        await crew.captain.call("team_claim_task", taskId="t1")

    await a.end_turn()
    await crew.schedule()
    await crew.schedule()

    (mail,) = await a.step()
    assert (NO_TASK_YET if is_taken else "Task t1 is on offer") in mail
    await a.end_turn()
    await crew.schedule()
    assert a.inbox == []


@pytest.mark.parametrize("status", ["completed", "failed"])
@pytest.mark.parametrize("following", [task("a"), task()])
async def test_a_report_ends_the_turn_unless_more_work_has_come(team, status, following):
    crew = await team("a", [task("a"), following | {"title": "More"}])

    assert "endsTurn" not in await crew.finish("a", status)
    assert (await crew.finish("a", status))["endsTurn"]


async def test_a_hand_in_and_a_verdict_end_the_turn_and_other_calls_do_not(team):
    crew = await team("a b", [task("a", reviewer="b")])
    await crew.take("a")

    begun = await crew["a"].call("team_update_task", taskId="t1", status="in_progress")
    refused = await crew["a"].call("team_review_task", taskId="t1", verdict="approve")
    handed_in = await crew["a"].call("team_update_task", taskId="t1", status="completed")
    await crew.world.eventually(lambda: crew["b"].inbox)
    await crew["b"].step()
    verdict = await crew["b"].call("team_review_task", taskId="t1", verdict="approve")

    receipts = (begun, refused, handed_in, verdict)
    assert [each.get("endsTurn") for each in receipts] == [None, None, True, True]


async def test_a_member_goes_on_that_holds_another_task_or_owes_an_answer(team):
    crew = await team("a", [task("a"), task("a", title="More")])
    await crew.take("a")
    assert (await crew["a"].call("team_claim_task", taskId="t2"))["ok"]

    first = await crew["a"].call("team_update_task", taskId="t1", status="completed")
    question = {"to": "a", "text": "Which currency?", "expectReply": True}
    assert (await crew.captain.call("team_send_message", **question))["ok"]
    await crew["a"].step()
    second = await crew["a"].call("team_update_task", taskId="t2", status="completed")

    assert first["ok"] and second["ok"] and "endsTurn" not in first | second


async def test_the_persons_own_chats_are_never_cut_short(world, team):
    crew, guest = await team(""), await world.session()
    await crew.captain.call("team_add_member", **recruit("guest", sessionId=guest.id))

    for task_id, chat in (("t1", crew.captain), ("t2", guest)):
        await crew.captain.call("team_create_task", title=task_id)
        await chat.call("team_claim_task", taskId=task_id)
        receipt = await chat.call("team_update_task", taskId=task_id, status="completed")
        assert receipt["ok"] and "endsTurn" not in receipt
