"""The four scopes of pause, their queue, and halts."""

import anyio
import pytest

from tests.features.test_domains import ALLOW_FORCE


@pytest.fixture
async def pair(world):
    return await world.session(project="office"), await world.session(domain="shop:docs")


async def state(actor, state, scope="domain", key="shop:docs", **more):
    key = None if scope == "global" else key
    return await actor.call(
        "set_domain_state", state=state, scope=scope, domain=key, confirm=True, **more
    )


async def send(actor, text="Hello", **more):
    return await actor.call("send_to_domain", target="shop:docs", message=text, **more)


def bodies(actor):
    return [text.split("\n")[1] for text in actor.inbox]


async def test_paused_mail_is_queued_and_arrives_in_its_own_mode_on_resume(world, pair):
    lead, owner = pair
    await state(lead, "paused", note="release freeze")

    first, second = await send(lead, "one", mode="inject"), await send(lead, "two", wake=True)
    assert owner.inbox == []
    resumed = await state(lead, "active")

    assert (first["ok"], first["reason"], first["queued"]) == (False, "domain-paused", True)
    assert (first["derivedState"], first["pauseNote"]) == ("在线·已暂停", "release freeze")
    assert second["wakeBlocked"] == "domain-paused"
    assert resumed["drain"] == {
        "delivered": 2,
        "failed": 0,
        "stillPending": 0,
        "stillPausedBy": [],
        "reason": None,
        "multi": False,
        "skipped": [],
        "statusWriteFailures": [],
        "queues": [{"key": "shop:docs", "delivered": 2, "failed": 0, "stillPending": 0}],
    }
    assert [letter.mode for letter in owner.state.inbox] == ["inject", "followup"]


async def test_lifting_one_of_two_pauses_is_not_enough(world, pair):
    lead, owner = pair
    await state(lead, "paused")
    await state(lead, "paused", "project", " SHOP ")

    assert (await send(lead))["pausedScopes"] == ["domain", "project"]
    drain = (await state(lead, "active"))["drain"]
    assert (drain["reason"], drain["stillPending"], owner.inbox) == ("still-pressed", 1, [])
    assert [hit["via"] for hit in drain["stillPausedBy"]] == ["target-project"]
    assert (await state(lead, "active", "project", "shop"))["drain"]["delivered"] == 1


@pytest.mark.parametrize(
    ("scope", "key", "via"),
    [
        ("domain", "docs", "target-domain"),
        ("session", "owner", "target-session"),
        ("session", "lead", "self-session"),
        ("project", "shop", "target-project"),
        ("project", "office", "self-project"),
        ("global", None, "global"),
    ],
)
async def test_no_tool_is_a_way_round_a_pause(world, pair, scope, key, via):
    lead, owner = pair
    key = {"owner": owner.id, "lead": lead.id}.get(key, key)
    await owner.unload()
    await state(lead, "paused", scope, key)

    receipts = [
        await send(lead, wake=True),
        await send(lead, wake="probe"),
        await lead.call("send_to_domain", target=owner.id, message="by id", wake=True),
        await lead.call("session_send", targetSessionId=owner.id, text="plain", wake=True),
        await lead.call("set_model", target="docs", provider="scripted", model="deepseek-flash"),
        await lead.call("create_domain_session", domain="shop:docs", task="Go"),
        await lead.call("create_domain_session", domain="shop:docs", task="Go", dryRun=True),
    ]
    if via.startswith(("self", "global")):
        receipts.append(await lead.call("spawn_model_subagent", prompt="Go"))

    assert receipts[0]["pausedByScopes"][0]["via"] == via
    assert all(receipt["pausedScopes"] == [scope] for receipt in receipts)
    assert (owner.state.host, len(world.dsh.stored)) == (None, 2)
    await owner.load()
    assert (owner.inbox, (await owner.call("mailbox_check"))["count"]) == ([], 0)
    await owner.end_turn()
    assert (await state(lead, "active", scope, key))["drain"]["delivered"] == 3


async def test_owning_a_paused_domain_does_not_silence_a_session(world, pair):
    lead, owner = pair
    await state(lead, "paused")

    assert (await owner.call("send_to_domain", target=lead.id, message="x"))["delivered"]


async def test_mail_queued_before_a_pause_waits_for_its_senders_resume(world, pair):
    lead, owner = pair
    await owner.unload()
    await lead.call("session_send", targetSessionId=owner.id, text="early")
    await state(lead, "paused", "session", lead.id)

    await owner.load()
    assert owner.inbox == []
    await state(lead, "active", "session", lead.id)
    assert bodies(owner) == ["early"]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"scope": "global"}, "global-needs-confirm"),
        ({"scope": "master", "domain": "x"}, "invalid-scope"),
        ({"state": "asleep", "domain": "docs"}, "invalid-argument"),
        ({"domain": "nobodys"}, "no-declaration"),
        ({"scope": "project"}, "invalid-argument"),
        ({"scope": "session", "domain": "sess-00000000"}, "unknown-session"),
    ],
)
async def test_a_bad_pause_changes_nothing(world, pair, arguments, reason):
    lead, _ = pair

    receipt = await lead.call("set_domain_state", **{"state": "paused"} | arguments)

    assert receipt["reason"] == reason
    assert (await lead.call("list_domain_owners"))["domainState"]["pausedRecords"] == []


async def test_pausing_twice_or_as_a_dry_run_changes_nothing(world, pair):
    lead, _ = pair

    preview = await state(lead, "paused", dryRun=True)
    changes = [(await state(lead, "paused"))["changed"] for _ in range(2)]

    assert (preview["wouldChange"], preview["paused"], changes) == (True, False, [True, False])
    assert (await send(lead, dryRun=True))["queued"] is False


async def test_pausing_again_does_not_make_anothers_pause_ones_own(world, pair):
    lead, owner = pair
    await state(lead, "paused")

    await state(owner, "paused", halt=True)
    await state(lead, "paused")

    for actor in pair:
        assert (await state(actor, "active"))["reason"] == "needs-approval"
    assert (await world.as_person("set_domain_state", state="active", domain="docs"))["changed"]


async def test_a_resume_wakes_an_offline_owner_and_reports_a_wake_that_fails(world, pair):
    lead, owner = pair

    async def queue_and_resume():
        await owner.unload()
        await state(lead, "paused")
        await send(lead)
        return (await state(lead, "active"))["drain"]

    drain = await queue_and_resume()
    assert (drain["wake"]["ok"], drain["delivered"]) == (True, 1)
    await owner.turn()
    world.dsh.fail("sessions.wake")
    drain = await queue_and_resume()
    assert (drain["wake"]["reason"], drain["stillPending"]) == ("host-error", 1)


async def test_the_four_ends_of_a_withdrawal(world, pair):
    await world.configure(approval=ALLOW_FORCE)
    lead, owner = pair
    await state(lead, "paused")
    mine, forced, kept = [(await send(lead, text))["queue"]["id"] for text in "abc"]

    async def withdraw(actor, message_id, **more):
        return await actor.call("withdraw_domain_message", id=message_id, **more)

    assert (await withdraw(lead, mine, domain="api"))["reason"] == "not-found"
    assert await withdraw(lead, mine, domain="docs") == {
        "ok": True,
        "id": mine,
        "status": "withdrawn",
    }
    assert (await withdraw(owner, forced))["reason"] == "not-owner"
    assert (await withdraw(owner, forced, force=True))["forced"]
    await state(lead, "active")
    assert (await withdraw(lead, kept))["reason"] == "not-pending"
    assert bodies(owner) == ["c"]


async def test_a_withdrawal_that_races_delivery_ends_as_exactly_one_of_the_two(world, pair):
    lead, owner = pair
    elsewhere = await world.session(node=await world.add_node())
    for round_ in range(20):
        await state(lead, "paused")
        message_id = (await send(elsewhere, f"m{round_}"))["queue"]["id"]

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(state, lead, "active")
            await anyio.sleep(round_ / 1000)
            withdrawn = await elsewhere.call("withdraw_domain_message", id=message_id)
        await world.settle()

        assert bodies(owner) == ([] if withdrawn["ok"] else [f"m{round_}"])
        await owner.turn()


async def test_force_passes_a_pause_and_leaves_it_in_place(world, pair):
    await world.configure(approval=ALLOW_FORCE)
    lead, owner = pair
    await state(lead, "paused")

    forced = await send(lead, "urgent", force=True)

    assert (forced["delivered"], forced["pausedOverride"]) == (True, True)
    assert (await send(lead))["queued"]
    assert bodies(owner) == ["urgent"]


async def test_queued_mail_follows_the_domain_to_its_next_owner(world, pair):
    await world.configure(approval=ALLOW_FORCE)
    lead, _ = pair
    await state(lead, "paused")
    await send(lead)
    heir = await world.session()

    assert (await heir.call("claim_domain", domain="docs", force=True))["paused"]
    await state(lead, "active")

    assert bodies(heir) == ["Hello"]


async def test_a_release_fails_held_mail_tells_its_sender_and_keeps_the_pause(world, pair):
    lead, owner = pair
    await state(lead, "paused")
    held = await send(lead)

    released = await owner.call("release_domain", domain="docs")
    await world.settle()

    assert held["pausedScopes"] == released["pausedScopes"] == ["domain"]
    assert f"will not arrive (domain-released): {held['queue']['id']}" in lead.inbox[0]
    assert (await state(lead, "active", key="docs"))["changed"]


async def test_a_session_with_no_project_is_reported_and_not_blocked(world, pair):
    lead, owner = pair
    await owner.unload()
    owner.state.cwd = None
    await owner.load()

    sent = await send(lead)

    assert (sent["delivered"], sent["unresolved"][0]["sessionId"]) == (True, owner.id)


async def test_a_halt_holds_the_scope_and_its_descendants_but_not_who_set_it(world):
    setter, worker = await world.session(), await world.session()
    children = [await world.session(parent=parent) for parent in (setter, worker)]
    outsider = await world.session(project="blog")

    await state(setter, "paused", "project", "shop", halt=True)

    held = [world.dsh.holds.is_held(each.id) for each in (setter, worker, *children, outsider)]
    assert held == [False, True, True, True, False]


async def test_a_halt_outlives_a_restart_and_its_end_lets_the_stopped_turn_go_on(world, pair):
    lead, owner = pair
    await owner.step()
    await state(lead, "paused", halt=True)
    await owner.step()

    await world.node.restart()
    await owner.load()
    assert (world.dsh.holds.is_held(owner.id), owner.inbox) == (True, [])
    await world.as_person("set_domain_state", state="active", domain="docs")
    await world.settle()

    assert "Carry on" in (await owner.step())[0]


async def test_a_turn_is_owed_its_carry_on_even_if_its_host_never_confirmed_the_halt(world, pair):
    _, owner = pair
    await owner.step()
    world.dsh.fail("holds.apply")
    await world.as_person("set_domain_state", state="paused", domain="docs", halt=True)

    await world.node.restart()
    await world.as_person("set_domain_state", state="active", domain="docs")

    assert "Carry on" in (await world.eventually(lambda: owner.inbox))[0]
