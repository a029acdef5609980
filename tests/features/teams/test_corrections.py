"""A wrong check or setup is corrected on a live team."""

import pytest

from dsh_switchboard.features.teams import corrections
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_PERSON
from dsh_switchboard.features.teams.jobs import runner
from tests.support.code import command
from tests.support.teams import task

pytestmark = pytest.mark.usefixtures("git_alone")


async def test_members_are_told_the_setup_and_the_checks(world, coders):
    crew = await coders("a", setup="echo installing", checks=[command("echo checking")])

    brief = world.dsh.teams.watched[crew.id].briefs[crew["a"].id]

    for text in ("".join(crew["a"].history), brief):
        assert "echo installing" in text and "echo checking" in text


async def test_a_copy_that_is_stuck_on_the_old_setup_goes_on_at_once(world, coders, monkeypatch):
    monkeypatch.setattr(runner, "FIRST_RETRY_SECONDS", 3600)
    crew = await coders("a", [task("a")], setup="false", checks=[command("test -e tool")])
    await crew.until("t1", stalled=True)

    await world.store.write(
        lambda tx: corrections.set_setup(tx, teams.get(tx, crew.id), THE_PERSON, "touch tool")
    )

    assert "has changed the team's setup" in await crew.mail("a", "Task t1 is yours")
    await crew.hand_in("a", "t1", {"price": "2\n"})
    await crew.until("t1", status="completed")
