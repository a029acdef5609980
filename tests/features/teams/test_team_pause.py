"""Pausing a team by its name. `tests/dsh/test_runs.py` has the effect of a halt in dsh."""

import pytest

from dsh_switchboard.admin.controls import set_state
from dsh_switchboard.admin.teams import controls
from dsh_switchboard.core.errors import Refusal
from tests.support.code import command
from tests.support.money import is_held
from tests.support.teams import task


async def test_it_covers_the_team_with_its_subagents_and_nobody_else(world, team, cli):
    crew = await team("a", [task("a"), task("a")])
    await crew.take("a")
    helper, other = await world.session(parent=crew["a"]), await world.session()

    done, caveat = cli.ok("pause", " t ").splitlines()
    assert done == "Paused team T." and caveat.startswith("A pause holds only mail")

    await crew["a"].call("team_update_task", taskId="t1", status="completed")
    await crew["a"].end_turn()
    assert (await crew.causes())["t2"] == "paused"
    sent = await other.call("session_send", targetSessionId=helper.id, text="Hello")
    assert sent["pausedScopes"] == ["team"]
    assert "team T" in cli.ok("status") and f"resume {crew.id} --scope team" in cli.ok("report")
    await set_state(world.person, "paused", crew.id, halt=True)
    assert [is_held(each) for each in (crew.captain, helper, other)] == [True, True, False]
    refused = await other.call("set_domain_state", state="active", scope="team", domain=crew.id)
    assert refused["reason"] == "invalid-scope"
    await set_state(world.person, "active", "T")
    assert await crew.take("a") == "t2"


async def test_a_halt_keeps_its_checks_from_running(world, team):
    crew = await team("a", [task("a")], checks=[command("true")])
    await crew.take("a")
    await set_state(world.person, "paused", "T", halt=True)

    await crew["a"].call("team_update_task", taskId="t1", status="completed")

    await crew.schedule()
    assert await crew.causes() == {"t1": "paused"} and not world.dsh.commands.ran


async def test_it_ends_with_the_team_and_frees_the_captains_mail(world, team, cli):
    crew, other = await team("a", [task("a")]), await world.session()
    await crew.take("a")
    await set_state(world.person, "paused", "T", halt=True)
    await other.call("session_send", targetSessionId=crew.captain.id, text="Hello")

    await controls.end(world.person, "T")

    await world.eventually(lambda: "Hello" in "".join(crew.captain.inbox))
    assert [each for each in cli.json("status") if each["kind"] == "pause"] == []
    assert "has ended" in cli.run("pause", "T", "--scope", "team").stderr


async def test_a_name_that_means_something_else_too_needs_the_scope(world, team):
    crew = await team("a")
    await world.session("T")

    with pytest.raises(Refusal, match=f"is a session and a team.*{crew.id}"):
        await set_state(world.person, "paused", "T")

    assert await set_state(world.person, "paused", "T", "team") == "Paused team T."
