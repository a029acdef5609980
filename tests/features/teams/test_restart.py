"""Which teams go on when dsh starts again. `tests/dsh/test_teams.py` has the effect."""

import pytest

from dsh_switchboard.admin import controls
from dsh_switchboard.core.clock import DAY_MS
from dsh_switchboard.features.teams import records as teams
from tests.support.teams import task


async def test_status_says_that_dsh_is_down_and_its_start_loads_the_captain(world, team, cli):
    crew = await team("a", [task("a")])
    await crew.take("a")

    await world.node.stop()

    for shown in (["status"], ["report"], ["team", "show", "T"]):
        said = " ".join(cli.ok(*shown).split())
        assert "dsh is not running. Team T goes on when you start it." in said
    await world.add_node("another home")
    assert crew.captain.state.host is None
    await world.node.start()
    await world.eventually(lambda: "cut off" in "".join(crew["a"].inbox))
    assert crew.captain.inbox == []


@pytest.mark.parametrize("why", ["finished", "stopped", "abandoned", "imported", "archived"])
async def test_a_team_that_was_not_at_work_stays_offline(world, team, pass_time, why):
    crew = await team("a", [task("a")])
    await crew.take("a")
    if why == "finished":
        await crew["a"].call("team_update_task", taskId="t1", status="completed")
    elif why == "stopped":
        await crew["a"].end_turn("stopped")
    elif why == "imported":
        await world.store.write(lambda tx: tx.execute(teams.teams.update().values(imported=True)))
    elif why == "archived":
        await world.dsh.sessions.set_archived(crew.captain.id, True)
        await world.settle()
    await world.node.stop()
    if why == "abandoned":
        await pass_time(3 * DAY_MS)

    await world.node.start()

    assert crew.captain.state.host is None


async def test_under_a_halt_it_waits_for_the_resume(world, team, cli):
    crew = await team("a", [task("a")])
    await crew.take("a")
    await world.node.stop()
    cli.ok("pause", "T", "--halt")

    await world.node.start()

    assert crew.captain.state.host is None
    assert "captain's chat" not in cli.ok("report")
    await controls.set_state(world.person, "active", "T")
    await world.eventually(lambda: "".join(crew["a"].inbox))


async def test_a_second_dsh_leaves_a_running_team_where_it_is(world, team):
    crew = await team("a", [task("a")])
    await crew.take("a")

    await world.add_node()

    assert crew.captain.state.host is world.dsh and crew["a"].inbox == []
