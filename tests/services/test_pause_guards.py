"""What the end of a halt must not restart, and what must not be counted twice."""

import pytest

from dsh_switchboard.services.holds import enforcing
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import UNREAD
from tests.support.teams import task


@pytest.mark.parametrize(("outcome", "carries_on"), [("completed", True), ("stopped", False)])
async def test_a_turn_that_gave_way_to_a_prompt_goes_on_unless_the_person_pressed_stop(
    world, outcome, carries_on
):
    session = await world.session()
    await session.step()
    shop = {"scope": "project", "domain": "shop"}
    await world.as_person("set_domain_state", state="paused", halt=True, **shop)
    await session.step()
    await session.prompt()
    await session.end_turn(outcome)

    await world.as_person("set_domain_state", state="active", **shop)
    await enforcing.sync(world.hub)

    assert (await world.store.read(lambda tx: bool(list(queue.matching(tx, UNREAD))))) is carries_on


async def test_a_charge_that_the_host_reports_again_counts_once(world, team):
    crew = await team("a", [task("a")], budgetTokens=1000)
    await crew.take("a")
    holds, apply = world.dsh.holds, world.dsh.holds.apply

    async def never_told_what_is_saved(orders):
        return await apply(orders.model_copy(update={"saved": 0}))

    holds.apply = never_told_what_is_saved
    holds.spend(crew["a"].id, 70)
    for _ in range(2):
        await enforcing.sync(world.hub)

    assert (await crew.captain.call("team_status"))["tokens"]["spent"] == 70
