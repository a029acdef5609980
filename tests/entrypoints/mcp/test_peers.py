"""Peers, through the code that the MCP server calls."""

from dsh_switchboard.services import peers as peer_log
from tests.support.teams import recruit, task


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


async def test_pauses_and_approvals_bind_a_peer(world, peers):
    web, owner = await peers.join("web"), await world.session(domain="shop:docs")
    await world.as_person("set_domain_state", state="paused", scope="session", domain="web")

    held = await web.call("send_to_domain", target="docs", message="Out")
    await owner.call("session_send", targetSessionId="web", text="In")
    lifted = await web.call("set_domain_state", state="active", scope="session", domain="web")

    assert (held["queued"], await web.mail(), web.state["unread"]) == (True, [], 0)
    assert lifted["reason"] == "needs-approval"


async def test_a_peer_cites_its_own_calls_as_evidence(peers):
    web = await peers.join("web")
    await web.call("verify_claim", type="file", target="missing")
    handle, lesson = web.state["evidence"], {"what": "No fixtures", "why": "None are generated"}

    assert (await web.call("gap_report", evidence=["peer-web:99"], **lesson))["gate"] == "evidence"
    assert (await web.call("gap_report", evidence=[handle], **lesson))["accepted"]


async def test_a_peer_captains_enlisted_members_and_cannot_spawn(world, peers):
    lead, web = await peers.join("lead"), await peers.join("web")
    members = [recruit("w", sessionId="web"), recruit("spawned")]

    created = await lead.call("team_create", name="T", members=members, tasks=[task("w")])

    assert [each.get("reason") for each in created["memberResults"]] == [None, "api-unavailable"]
    texts = []
    while not any("Task t1 is yours" in text for text in texts):
        assert (await web.call("team_wait"))["wokenBy"] == "message"
        texts += await web.mail()
    await web.call("team_update_task", taskId="t1", status="completed")
    assert (await lead.call("team_wait"))["from"] == "switchboard"
    assert "All tasks are done" in (await lead.mail())[0]
