"""A team's budget in dollars. `tests/dsh/test_teams.py` shows its effect on real requests."""

from dsh_switchboard.admin import controls
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.sessions import roster
from tests.support.money import MILLION, is_held
from tests.support.teams import task


async def test_it_is_shown_and_raised_in_dollars(world, spend, team, cli):
    crew = await team("a", [task("a")], budgetUsd=2)
    await spend(crew["a"], MILLION // 4)
    assert not is_held(crew["a"])
    assert "$0.25 of $2.00" in cli.ok("status") and "$0.25 of $2.00" in cli.ok("team", "show", "T")

    await spend(crew["a"], 2 * MILLION)

    await world.eventually(lambda: is_held(crew["a"]))
    status = await crew.captain.call("team_status")
    assert {"budget": None, "budgetUsd": 2, "spentUsd": 2.25}.items() <= status["tokens"].items()
    assert "budget of $2.00 is used up" in status["tasks"][0]["why"]
    assert f"switchboard team budget {crew.id} --usd 4" in cli.ok("report")
    assert "may spend $4.50, and has spent $2.25" in cli.ok("team", "budget", "T", "--usd", "$4.5")
    await world.eventually(lambda: not is_held(crew["a"]))


async def test_a_change_of_unit_asks_the_person_and_starts_a_new_step(world, spend, team, cli):
    crew = await team("a", [task("a")], budgetTokens=5 * MILLION)
    both = await crew.captain.call("team_create", name="T", budgetUsd=1, budgetTokens=1)
    asked = await crew.captain.call("team_create", name="T", budgetUsd=1)
    assert both["reason"] == "invalid-argument"
    assert asked["escalations"] == ["change the budget of team T from 5,000,000 tokens to $1.00"]
    await world.store.write(controls.answer, asked["approvalId"], True, "board")

    changed = await crew.captain.call("team_create", name="T", budgetUsd=1)
    await spend(crew["a"], MILLION)
    await crew.schedule()

    assert (changed["team"]["budgetUsd"], changed["team"]["budgetTokens"]) == (1, None)
    assert "from $1.00 to $2.00" in str(cli.json("approvals"))


async def test_it_holds_a_member_that_has_no_gate_on_a_model_with_no_price(world, team):
    crew = await team("a", budgetUsd=1)

    def holds(tx):
        sessions = (roster.get(tx, each.id) for each in (crew["a"], crew.captain))
        return [bool(Holds(tx).on(each, unpriced_route="own/model")) for each in sessions]

    assert await world.store.read(holds) == [True, False]
