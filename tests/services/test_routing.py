"""Calls about a session that another process holds."""

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.sessions import processes, roster, routing


@pytest.fixture
async def far(world):
    return await world.session(node=await world.add_node(machine="there"))


async def test_only_listed_methods_are_served(world, far):
    host = await routing.host_to_act_on(world.hub, await world.store.read(roster.get, far.id))

    assert await host.agents.preset_of(far.id) == "standard"
    with pytest.raises(Refusal, match="Only the process that holds"):
        await host.plugins.load("id", [{"name": "file:///code.js"}])
    assert far.node.dsh.plugins.running == {}


async def test_a_host_that_has_gone_or_is_silent_is_offline(world, far, monkeypatch):
    me, node = await world.session(), far.node
    monkeypatch.setattr(routing, "PICKUP_SECONDS", 0.1)
    await node.stop_sidecar()

    assert (await me.call("session_mode", sessionId=far.id))["reason"] == "host-offline"
    await world.store.write(processes.beat, node.process)
    assert (await me.call("session_mode", sessionId=far.id))["reason"] == "host-offline"


async def test_a_title_with_a_nul_is_mirrored(world, far):
    await far.node.dsh.sessions.rename(far.id, "a\x00b")
    await world.settle()

    assert (await world.store.read(roster.get, far.id)).title == "a\ufffdb"
