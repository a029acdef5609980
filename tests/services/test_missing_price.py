"""A missing price is a hold like any other, but only on the turn that met it."""

from dsh_switchboard.host.holds import Stopped
from dsh_switchboard.services.holds import enforcing, interruptions
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.peers import holding
from dsh_switchboard.services.sessions import roster
from tests.support.money import cap
from tests.support.teams import task


def report_missing_price(monkeypatch, world, session):
    """Have the host's gate say that it has parked the session's request for want of a price."""
    gate = world.dsh.holds
    apply = gate.apply

    async def parked(orders):
        stopped = [Stopped(session_id=session.id, unpriced="a/mystery")]
        return (await apply(orders)).model_copy(update={"stopped": stopped})

    monkeypatch.setattr(gate, "apply", parked)
    return enforcing.sync(world.hub)


async def test_every_listing_shows_a_missing_price_as_a_hold(world, team, cli, monkeypatch):
    crew = await team("a", [task("a")])
    await crew.take("a")

    await report_missing_price(monkeypatch, world, crew["a"])

    status = await crew.captain.call("team_status")
    assert (status["members"][0]["status"], status["tasks"][0]["cause"]) == ("idle", "budget")
    listed = (await crew.captain.call("session_list"))["sessions"]
    (entry,) = [each for each in listed if each["sessionId"] == crew["a"].id]
    assert (entry["heldBy"], entry["running"]) == ("the missing price of a/mystery", False)
    (row,) = [each for each in cli.json("status") if each["id"] == crew["a"].id]
    assert (row["state"], row["heldBy"]) == ("over-budget", "the missing price of a/mystery")


async def test_a_turn_that_was_lost_while_it_lacked_a_price_is_told_to_carry_on(world):
    session = await world.session()
    stopped = Stopped(session_id=session.id, unpriced="a/mystery")

    await world.store.write(interruptions.record, "p-dead", [stopped], [])
    await cap(world, "all", 1)

    await world.eventually(lambda: session.inbox)
    assert "Carry on" in "".join(await session.step())


async def test_a_model_with_no_price_holds_only_a_session_under_a_cap_in_dollars(world):
    capped, free = await world.session(), await world.session(project="blog")
    await cap(world, "shop", 1)

    def hold_on(tx, session):
        return Holds(tx).on(roster.get(tx, session.id), "a/mystery")

    assert (await world.store.read(hold_on, capped)).unpriced == "a/mystery"
    assert await world.store.read(hold_on, free) is None


async def test_a_peer_is_told_how_to_give_the_price_and_a_halt_does_not_hide_it(world):
    peer = await world.session()
    await cap(world, "all", 1)

    def held(tx, route):
        return holding.standing(tx, world.hub.settings, peer.id, route).held

    assert await world.store.read(held, "openai/gpt-5") is None
    assert 'adds [prices."a/mystery"]' in (await world.store.read(held, "a/mystery")).reason
    await world.as_person(
        "set_domain_state", state="paused", scope="global", halt=True, confirm=True
    )
    both = await world.store.read(held, "a/mystery")
    assert "the halt on everything and the missing price of a/mystery" in both.reason
    assert both.is_about_money
