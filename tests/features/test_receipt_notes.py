"""A receipt with `ok` and no effect says what follows, and a glance at a session is short."""

import pytest

from tests.support.teams import task


@pytest.mark.parametrize(
    ("arguments", "note"),
    [({"dryRun": True}, "nothing was sent"), ({"wake": "probe"}, "online, and nothing was sent")],
)
async def test_a_send_that_sends_nothing_says_so(world, arguments, note):
    me, other = await world.session(), await world.session()

    sent = await me.call("send_to_domain", target=other.id, message="Hi", **arguments)

    assert (sent["ok"], sent["delivered"], other.inbox) == (True, False, [])
    assert note in sent["note"]


async def test_a_message_that_has_failed_is_not_said_to_be_on_its_way(world, team):
    crew = await team("a", [task("a")])
    me, other = await world.session(), await world.session()
    world.dsh.fail("mail.deliver", "SESSION_QUERY_CORRUPT_SESSION")

    receipts = [
        await me.call("send_to_domain", target=other.id, message="Hi"),
        await me.call("session_send", targetSessionId=other.id, text="Hi"),
        await crew["a"].call("team_send_message", to="captain", text="Hi"),
    ]

    assert {each["note"] for each in receipts} == {"It will not arrive (session-corrupt)."}
    assert [each["delivered"] for each in receipts] == [False, "failed", "failed"]
    wanted = {"domain": "api", "task": "Build it"}
    receipts += [await me.call("create_domain_session", **wanted) for _ in range(2)]
    receipts.append(await crew["a"].call("team_send_message", to="*", text="Hi"))
    outcomes = {(each["ok"], each["reason"], each["status"]) for each in receipts}
    assert outcomes == {(False, "undeliverable", "failed")}


async def test_mail_to_a_session_that_a_wake_finds_deleted_has_failed(world):
    me, other = await world.session(), await world.session()
    await other.unload()
    del world.dsh.stored[other.id]

    sent = await me.call("session_send", targetSessionId=other.id, text="Hi", wake=True)

    assert (sent["ok"], sent["delivered"], sent["from"]) == (False, "failed", me.id)


@pytest.mark.parametrize("claim", [False, True])
async def test_a_new_session_that_owns_nothing_says_how_to_reach_it(world, claim):
    me = await world.session()

    made = await me.call("create_domain_session", domain="api", task="Build it", claim=claim)

    assert ("does not own shop:api, so mail it by its id" in made["note"]) != claim


async def test_a_glance_shortens_all_but_the_last_words(world):
    me, other = await world.session(), await world.session()
    for _ in range(2):
        other.state.append("assistant/message", "x" * 1000)

    glance = await me.call("session_read", sessionId=other.id)
    longer = await me.call("session_read", sessionId=other.id, maxEvents=20)

    assert [it["text"] for it in glance["events"]] == ["x" * 300 + "...(truncated)", "x" * 1000]
    assert [it["text"] for it in longer["events"]] == ["x" * 1000] * 2


async def test_paths_make_an_owner_unless_the_call_says_not_to(world):
    me, wanted = await world.session(), {"domain": "api", "task": "Build it", "paths": ["/api/"]}

    refused = await me.call("create_domain_session", claim=False, **wanted)
    made = await me.call("create_domain_session", **wanted)

    assert (refused["reason"], refused["created"]) == ("invalid-argument", False)
    assert made["claim"]["ok"]
