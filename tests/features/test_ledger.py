"""Whom a request is billed to: a team's cost, budget, cap and members' tokens share one ledger."""

import pytest
from sqlalchemy import select

from dsh_switchboard.admin import caps, pruning
from dsh_switchboard.admin.teams import controls
from dsh_switchboard.services.money import accounts, budgets, totals
from dsh_switchboard.store.tables import usage
from tests.support.money import DOLLAR, MILLION, cap, is_held
from tests.support.teams import recruit, task


async def figures(world, crew):
    """The tokens in the team's cost, in that of its first task, in its budget and in its cap."""

    def read(tx):
        return {
            "cost": totals.total(tx, team=crew.id).tokens,
            "t1": totals.total(tx, team=crew.id, task="t1").tokens,
            "budget": budgets.of(tx, crew.id).spent,
            "cap": caps.listed(tx)[0]["spent"],
        }

    return await world.store.read(read)


@pytest.mark.parametrize("leaves_by", ["captain removes", "person removes", "person ends"])
async def test_a_spawned_members_last_request_is_still_the_teams(world, spend, team, leaves_by):
    crew = await team("a", [task("a")], budgetTokens=100)
    await caps.put(world.person, "T", None, "tokens", 100, None)
    await crew.take("a")
    await spend(crew["a"], 3)

    if leaves_by == "captain removes":
        assert (await crew.captain.call("team_remove_member", memberId="a"))["ok"]
    elif leaves_by == "person removes":
        await controls.remove(world.person, "T", "a")
    else:
        await controls.end(world.person, "T")
    await spend(crew["a"], 4)

    assert await figures(world, crew) == {"cost": 7, "t1": 7, "budget": 7, "cap": 7}


async def test_an_enlisted_session_spends_for_the_team_only_while_it_is_in_it(world, spend, team):
    crew, guest = await team(""), await world.session()
    await caps.put(world.person, "T", None, "tokens", 100, None)
    await spend(guest, 1)
    await crew.captain.call("team_add_member", **recruit("g", sessionId=guest.id))
    await spend(guest, 2)
    await spend(crew.captain, 4)

    await controls.remove(world.person, "T", "g")
    await spend(guest, 8)

    assert await figures(world, crew) == {"cost": 6, "t1": 0, "budget": 2, "cap": 6}


async def test_a_new_member_with_a_removed_ones_id_starts_with_no_tokens(world, spend, team):
    crew = await team("a")
    await spend(crew["a"], 5)
    await crew.captain.call("team_remove_member", memberId="a")
    await crew.captain.call("team_add_member", **recruit("a"))

    status = await crew.captain.call("team_status")

    assert (status["tokens"]["spent"], status["members"][0]["tokens"]) == (5, {})


async def test_a_member_is_billed_to_each_task_in_turn_and_then_to_none(world, spend, team):
    crew = await team("a", [task(), task("a", "t1")])
    assert await crew.take("a") == "t1"
    await spend(crew["a"], 1)  # The task is only offered as yet.
    await crew["a"].call("team_update_task", taskId="t1", status="completed", output="Done")
    await spend(crew["a"], 2)
    await crew["a"].call("team_update_task", taskId="t2", status="completed", output="Done")
    await spend(crew["a"], 4)

    found = await world.store.read(lambda tx: totals.by(tx, ("task",), team=crew.id))

    assert {key: each.tokens for (key,), each in found.items()} == {"t1": 1, "t2": 2, "": 4}


async def test_each_attempt_has_its_own_tokens_and_dollars_even_after_a_prune(world, spend, team):
    crew = await team("a")
    for attempt, tokens in ((None, MILLION), (1, 2 * MILLION), (2, 4 * MILLION), (2, MILLION)):
        await world.store.write(accounts.bill_to, crew["a"].id, "t1", attempt)
        await spend(crew["a"], tokens)
    await controls.end(world.person, "T")

    await pruning.prune(world.hub.settings, world.store, 0)

    found = await world.store.read(totals.by_attempt, crew.id, "t1")
    assert {key: (each.tokens / MILLION, each.nanos / DOLLAR) for key, each in found.items()} == {
        None: (1, 1),
        1: (2, 2),
        2: (5, 5),
    }
    for table in (usage.accounts, usage.budgets):
        assert not await world.store.read(lambda tx, table=table: tx.rows(select(table)))
    assert await world.store.read(budgets.shares, crew.id) == []


async def test_a_teams_cap_holds_its_members_and_not_a_session_that_the_person_took_out(
    world, spend, team
):
    crew, guest = await team("a"), await world.session()
    await crew.captain.call("team_add_member", **recruit("g", sessionId=guest.id))
    await cap(world, "T", 1)
    await controls.remove(world.person, "T", "g")

    await spend(crew["a"], MILLION)

    assert [is_held(each) for each in (crew.captain, crew["a"], guest)] == [True, True, False]
