"""A team that the person forms has no captain's session at all."""

import pytest

from dsh_switchboard.admin import controls as pausing
from dsh_switchboard.admin.teams import attention, controls, reading
from dsh_switchboard.features.teams import alerts, members
from dsh_switchboard.features.teams.jobs import due
from dsh_switchboard.features.teams.tasks import copies
from tests.support.code import Coders, command
from tests.support.no_captain import form_as_person
from tests.support.teams import task

pytestmark = pytest.mark.usefixtures("git_alone")


@pytest.fixture
def unled(world, shop):
    async def create(names, tasks, node=None, **more):
        hub = (node or world.node).hub
        formed = await form_as_person(hub, hub.process.id, shop.path, names, tasks, **more)

        async def started():
            found = await world.store.read(members.of_team, formed.team)
            return not any(each.reserved_by for each in found.values()) and found

        found = await world.eventually(started)
        actors = {key: world.actor(member.session) for key, member in found.items()}
        for actor in actors.values():
            actor.state.directory = actor.state.cwd
        return Coders(world, formed.team.id, None, actors)

    return create


async def alert_texts(world):
    return await world.store.read(lambda tx: [each.event.text for each in alerts.of_teams(tx)])


async def test_it_lands_its_tasks_with_only_its_members_sessions(world, shop, unled, cli):
    plan = [task("a", reviewer="b"), task(None, "t1")]
    crew = await unled("a b", plan, isolate=True, checks=[command("grep -v 0 price")])

    first = await crew.mail("a", "Task t1 is yours")
    await crew.hand_in("a", "t1", {"price": "0\n"})
    await crew.mail("a", "A check fails")
    await crew.hand_in("a", "t1", {"price": "2\n"})
    await crew.mail("b", "Review t1")
    await crew["b"].call("team_review_task", taskId="t1", verdict="approve")
    await crew.do("a", "t2", {"name": "shop\n"})
    await crew.until("t2", status="completed")

    assert first.index("You are a (role of a)") < first.index("Task t1")
    assert "captain" not in first.lower()
    assert shop.subjects("switchboard/t") == ["Work (t2)", "Work (t1)", "Start"]
    assert {(each.id, each.parent) for each in world.dsh.stored.values()} == {
        (crew["a"].id, None),
        (crew["b"].id, None),
    }
    (listed,) = cli.json("team", "list")
    assert (listed["state"], listed["captain"], listed["project"]) == ("finished", None, "shop")
    assert "2 of 2 tasks completed" in (await alert_texts(world))[0]
    for shown in (["status"], ["report"], ["team", "show", "T"], ["task", "show", "T", "t1"]):
        assert "None" not in cli.ok(*shown)
    assert "Merge it with" in await controls.end(world.person, "T")
    assert all(each.archived for each in world.dsh.stored.values())


async def test_what_a_captain_would_decide_goes_to_the_person(world, unled, spend):
    crew = await unled("a r", [task("a", reviewer="r"), task("a")], budget=100)
    await crew.do("a", "t1")
    await crew.mail("r", "Review t1")

    await controls.remove(world.person, "T", "r")
    await crew.until("t1", why="it waits for the person to accept or reject it", stalled=True)
    await controls.accept(world.person, "T", "t1")
    await crew.finish("a", "failed", "No idea")
    await crew["a"].end_turn()
    await spend(crew["a"], 100)
    await controls.retry(world.person, "T", "t2", None)

    await crew.until("t1", status="completed")
    await crew.until("t2", cause="budget")
    assert any("used up its budget" in text for text in await alert_texts(world))
    await controls.set_budget(world.person, "T", 1000)
    assert "No idea" in await crew.mail("a", "Task t2 is yours")


async def test_only_its_own_dsh_runs_its_jobs_and_a_halt_on_its_project_stops_them(world, unled):
    older, own = world.node, await world.add_node()
    crew = await unled("a", [], isolate=True, node=own)
    await pausing.set_state(world.person, "paused", "shop", halt=True)

    def order_copy(tx):
        copies.want_for_next_task(tx, copies.of_team(tx, crew.id)["a"])
        return due.for_process(tx, own.hub.process.id)[0]

    async def is_copy_ready():
        return (await world.store.read(copies.of_team, crew.id))["a"].ready_at

    assert await world.store.write(order_copy) == set()
    await pausing.set_state(world.person, "active", "shop")
    await world.eventually(is_copy_ready)
    assert crew["a"].state.host is own.dsh and not older.dsh.commands.ran

    await own.stop()
    details = await world.store.read(reading.team_details, crew.id)
    assert (details["state"], details["notice"]) == ("offline", "The dsh that runs it has ended.")


async def test_the_person_hears_of_a_task_that_its_ended_dsh_would_have_checked(world, unled):
    own = await world.add_node()
    crew = await unled("a", [task("a")], node=own, checks=[command("sleep 600")])
    await crew.do("a", "t1")

    await own.stop()

    await crew.until("t1", cause="offline", why="the dsh that runs its team has ended")
    assert "t1 of team T is stuck" in (await alert_texts(world))[0]
    assert (await world.store.read(attention.ranked))[0].may_be_stuck


async def test_a_member_whose_model_is_refused_leaves_no_open_session(world, unled):
    world.dsh.fail("models.select")

    formed = await form_as_person(world.hub, world.hub.process.id, world.root, "a", [task("a")])

    await Coders(world, formed.team.id, None, {}).until("t1", cause="no-member")
    assert [each.archived for each in world.dsh.stored.values()] == [True]


async def test_it_can_be_handed_to_a_captain_and_its_members_stay_as_they_are(world, unled):
    crew = await unled("a", [task("a")])
    await crew.take("a")
    heir = await world.session("Heir")

    await controls.hand_over(world.person, "T", heir.id)
    await crew["a"].call("team_update_task", taskId="t1", status="completed")

    status = await heir.call("team_status")
    assert (status["youAreCaptain"], status["counts"]) == (True, {"completed": 1})
    assert status["members"][0]["sessionId"] == crew["a"].id
    refused = await crew["a"].call("team_take_over", team="T")
    assert refused["reason"] == "restricted"
