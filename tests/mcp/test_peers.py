"""Peers, through the code that the MCP server calls."""

from dsh_switchboard.services import peers as peer_log


async def test_peer_and_session_exchange_mail(world, peers):
    lead, web = await world.session("Lead"), await peers.join("Web")

    await lead.call("session_send", targetSessionId="web", text="Ship it")
    await web.call("session_send", targetSessionId=lead.id, text="Ready")
    assert web.state == {"id": "peer-web", "unread": 1, "evidence": "peer-web:1"}
    await peers.settle()

    [received], [answer] = await web.mail(), await lead.turn()
    assert f"from Lead ({lead.id})]\nShip it" in received
    assert "from web (peer-web)]\nReady" in answer
    assert web.state == {"id": "peer-web", "unread": 0, "evidence": "peer-web:2"}


async def test_calls_are_logged_with_their_outcome(world, peers):
    web = await peers.join("web")
    await web.mail()
    await web.call("session_send", targetSessionId="nobody", text="Hello")

    events = [await world.store.read(peer_log.event, web.id, seq) for seq in (1, 2, 3, 10**30)]

    assert [event and (event.tool, event.outcome) for event in events] == [
        ("mailbox_check", "ok"),
        ("session_send", "unknown-session"),
        None,
        None,
    ]
    assert events[0].hash != events[1].hash
