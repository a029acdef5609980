"""Each way in which a capped session starts a turn in another."""

import pytest

from dsh_switchboard.admin import caps
from dsh_switchboard.core.clock import HOUR_MS
from dsh_switchboard.features.teams.notices.outbox import BATCH_MS
from tests.support.money import MILLION, cap, is_held
from tests.support.teams import Crew, recruit, task


@pytest.fixture
async def capped(world, spend):
    session = await world.session("Capped")
    await cap(world, session.id, 1)
    return session


async def spent(world):
    return (await world.store.read(caps.listed))[0]["spent"]


async def send(sender, to, text="Do it", **more):
    return await sender.call("session_send", targetSessionId=to.id, text=text, **more)


async def is_counted(world, spend, session):
    """Whether the session's next step counts against the cap."""
    before = await spent(world)
    await session.step()
    await spend(session, MILLION // 100)
    return await spent(world) > before


async def test_mail_to_a_domain_carries_the_cap_into_that_turn_alone(world, spend, capped):
    owner = await world.session(domain="shop:api")

    await capped.call("send_to_domain", target="shop:api", message="Do it")

    assert await is_counted(world, spend, owner)
    await owner.end_turn()
    assert not await is_counted(world, spend, owner)


async def test_mail_that_wakes_a_session_carries_it(world, spend, capped):
    sleeper = await world.session()
    await sleeper.unload()

    await send(capped, sleeper, wake=True)

    assert await is_counted(world, spend, sleeper)


async def test_quiet_mail_and_mail_into_a_turn_under_way_start_nothing(world, spend, capped):
    idle, busy = await world.session(), await world.session()
    await busy.step()

    await send(capped, idle, mode="inject")
    await send(capped, busy)

    assert not await is_counted(world, spend, idle)
    assert not await is_counted(world, spend, busy)


@pytest.mark.parametrize("words", ["It is 42.", None])
async def test_an_answer_or_the_news_that_none_comes_goes_on_under_it(world, spend, capped, words):
    asker, expert = await world.session(), await world.session()
    await send(capped, asker)
    await asker.step()
    await send(asker, expert, expectReply=True)
    await asker.end_turn()

    assert await is_counted(world, spend, expert)
    await expert.end_turn(last_words=words)

    assert asker.inbox and await is_counted(world, spend, asker)


@pytest.mark.parametrize("relief", ["raise", "remove", "new period"])
async def test_mail_under_a_reached_cap_waits_and_other_mail_passes_it(
    world, spend, capped, pass_time, relief
):
    recipient, other = await world.session(), await world.session()
    await cap(world, capped.id, 1, per="day")
    await spend(capped, MILLION)

    receipt = await send(capped, recipient, "Capped work")
    await send(other, recipient, "Other work")

    assert "cap that is reached" in receipt["note"] and "switchboard" not in receipt["note"]
    (read,) = await recipient.turn()
    assert "Other work" in read
    if relief == "raise":
        await cap(world, capped.id, 2)
    elif relief == "remove":
        await caps.remove(world.person, capped.id, None)
    else:
        await pass_time(25 * HOUR_MS)
        world.store.feed.publish_all()
    await world.eventually(lambda: "Capped work" in "".join(recipient.inbox))


async def test_a_turn_that_a_restart_cuts_off_goes_on_under_the_cap(world, spend, capped):
    recipient = await world.session()
    await send(capped, recipient)
    await recipient.step()
    await spend(recipient, MILLION)
    assert is_held(recipient)

    await world.node.restart()
    await recipient.load()
    assert recipient.inbox == [] and not is_held(recipient)
    await cap(world, capped.id, 2)

    await world.eventually(lambda: "Carry on" in "".join(recipient.inbox))
    assert await is_counted(world, spend, recipient)


async def test_a_capped_captains_tasks_count_in_an_enlisted_session(world, spend, capped):
    guest = await world.session()
    members = [recruit("g", sessionId=guest.id)]
    created = await capped.call("team_create", name="T", members=members)
    crew = Crew(world, created["team"]["teamId"], capped, {"g": guest})
    assert await is_counted(world, spend, guest)
    await guest.end_turn()
    await capped.call("team_send_message", to="g", text="Look")
    assert await is_counted(world, spend, guest)
    await guest.end_turn()
    await spend(capped, MILLION)

    await capped.call("team_create_task", **task("g"))
    await crew.schedule()
    assert (guest.inbox, await crew.causes()) == ([], {"t1": "budget"})
    await cap(world, capped.id, 2)

    assert await is_counted(world, spend, guest)


async def test_a_task_that_such_a_turn_creates_stays_under_the_cap(
    world, spend, capped, team, pass_time
):
    crew = await team("a", [task("a")])
    await crew.take("a")
    await send(capped, crew.captain)
    await crew.captain.step()
    await crew.captain.call("team_create_task", **task("a", title="More"))
    await crew.captain.end_turn()
    assert not await is_counted(world, spend, crew["a"])

    await crew["a"].call("team_update_task", taskId="t1", status="completed")
    assert await is_counted(world, spend, crew["a"])
    await crew["a"].call("team_update_task", taskId="t2", status="completed")
    await pass_time(BATCH_MS)
    await crew.schedule()

    assert crew.captain.inbox and await is_counted(world, spend, crew.captain)
