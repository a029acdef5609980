"""A refusal means that nothing happened. Whatever may have happened is found out or said."""

from contextlib import contextmanager

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.services.hub import events
from tests.support.teams import recruit


@contextmanager
def store_down(world, method="write"):
    usual = getattr(world.store, method)

    async def refuse(*arguments, **more):
        if method not in vars(world.store):
            return await usual(*arguments, **more)
        raise Refusal("store-busy", "The store is busy. Nothing was stored; try again.")

    setattr(world.store, method, refuse)
    try:
        yield
    finally:
        delattr(world.store, method)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(events, "RETRY_SECONDS", 0.01)


async def test_a_member_spawned_just_before_the_store_is_busy_is_recorded(world, team):
    crew, outage = await team(""), store_down(world)

    async def spawn_then_jam(call):
        outage.__enter__()
        return await call()

    world.dsh.faults["agents.spawn"] = spawn_then_jam
    added = await crew.captain.call("team_add_member", **recruit("a"))
    outage.__exit__(None, None, None)
    await world.settle()

    (member,) = (await crew.captain.call("team_status"))["members"]
    assert (member["sessionId"], member["state"]) == (added["member"]["sessionId"], "working")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [("team_add_member", recruit("a")), ("spawn_model_subagent", {"prompt": "Go"})],
)
async def test_a_spawn_that_fails_after_starting_is_stopped(world, team, tool, arguments):
    crew = await team("")

    async def start_then_fail(call):
        await call()
        raise Refusal("host-error", "Broken")

    world.dsh.faults["agents.spawn"] = start_then_fail
    receipt = await crew.captain.call(tool, **arguments)

    assert (receipt["reason"], receipt.get("outcomeUnknown")) == ("host-error", None)
    assert [each.id for each in world.dsh.stored.values() if each.host] == [crew.captain.id]


async def test_a_store_failure_after_a_commit_does_not_claim_that_nothing_was_stored(world):
    captain = await world.session()
    read, write = world.store.read, world.store.write

    async def fail_once_written(*arguments, **more):
        result = await write(*arguments, **more)
        world.store.read = refuse
        return result

    async def refuse(*arguments, **more):
        raise Refusal("store-unavailable", "Nothing was stored; try again.")

    world.store.write = fail_once_written
    receipt = await captain.call("team_create", name="T")
    world.store.read, world.store.write = read, write

    assert (receipt["reason"], receipt["outcomeUnknown"]) == ("store-unavailable", True)
    assert "Nothing was stored" not in receipt["error"]
    assert (await captain.call("team_status"))["inTeam"]


async def test_a_store_failure_before_any_commit_is_a_plain_refusal(world):
    captain = await world.session()

    with store_down(world):
        receipt = await captain.call("team_create", name="T")

    assert (receipt["reason"], receipt.get("outcomeUnknown")) == ("store-busy", None)


async def test_a_stored_message_is_acknowledged_even_if_the_store_then_fails(world):
    a, b = await world.session(), await world.session()

    with store_down(world, "wait_for"):
        receipt = await a.call("session_send", targetSessionId=b.id, text="Hello")
    await world.settle()

    assert (receipt["delivered"], len(b.inbox)) == ("queued", 1)


async def test_events_dropped_in_a_long_outage_are_made_up_for(world, monkeypatch, caplog):
    monkeypatch.setattr(events, "RETRIES", 2)
    watcher, leaver = await world.session(), await world.session()

    with store_down(world):
        world.dsh.unload(leaver.state)
        await world.eventually(lambda: "since the store stayed down" in caplog.text)
    await world.settle()

    assert not (await watcher.call("session_find", query=leaver.id))["sessions"][0]["live"]
