"""What holds a peer while the store cannot be reached."""

from dsh_switchboard.services.peers import holding


async def test_the_last_known_holds_stay_and_what_is_unknown_holds(world, peers, cli):
    peer, other = await peers.join("one"), await peers.join("two")

    async def look():
        now = await world.store.read(holding.standing, peer.hub.settings, peer.id)
        holding.remember(world.home, "conversation", now)

    def last_known():
        held = holding.last_known(world.home, "conversation")
        return held and held.reason

    await look()
    assert last_known() is None
    await cli.beside("pause", other.id, "--halt")
    assert "a halt that it cannot look up" in last_known()
    await look()
    assert last_known() is None

    await cli.beside("cap", "set", peer.id, "--tokens", "100")
    await look()
    assert "a cap or a budget that it cannot count" in last_known()
    await cli.beside("pause", peer.id, "--halt")
    await look()
    assert "because of the halt on" in last_known()
