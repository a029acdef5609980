"""`create_domain_session`."""

import pytest

from dsh_switchboard.core.errors import Refusal

PRO = {"provider": "scripted", "model": "deepseek-pro"}


@pytest.fixture
async def lead(world):
    lead = await world.session()
    world.dsh.sessions.workspaces[lead.state.cwd] = "w1"
    return lead


async def create(lead, **more):
    return await lead.call("create_domain_session", domain="docs", task="Write it", **more)


async def test_the_session_is_grouped_pinned_narrowed_and_owner_before_its_task(world, lead):
    lead.state.permission, lead.state.model = "danger-full-access", "deepseek-pro"

    receipt = await create(lead, claim=True, model=PRO | {"reasoningEffort": "LOW"})

    new = world.actor(receipt["sessionId"]).state
    assert (receipt["workspace"]["attached"], receipt["pinned"]["ok"]) == (True, True)
    assert (new.workspace_id, new.pinned, new.title) == ("w1", True, "shop:docs")
    assert (new.permission, new.model, new.effort) == ("workspace-write", "deepseek-pro", "low")
    assert (receipt["claim"], receipt["modelApplied"]["source"]) == ({"ok": True}, "explicit")
    assert "Write it" in new.inbox[0].text
    methods = [method for method, _ in world.dsh.calls]
    assert methods.index("mail.deliver") > methods.index("models.select")


async def test_it_gets_no_more_than_its_caller_has(world, lead):
    lead.state.permission, lead.state.preset = "read-only", "minimal"

    receipt = await create(lead, pin=False)

    new = world.actor(receipt["sessionId"]).state
    assert (new.permission, new.preset, new.pinned) == ("read-only", "minimal", False)
    assert "modelApplied" not in receipt


async def test_the_configured_model_needs_no_approval_and_an_explicit_one_wins(world, lead):
    await world.configure(domains={"session_model": PRO})

    preview = await create(lead, dryRun=True)
    assert (preview["wouldSetModel"]["source"], len(world.dsh.stored)) == ("config", 1)
    assert world.actor((await create(lead))["sessionId"]).state.model == "deepseek-pro"
    flash = PRO | {"model": "deepseek-flash"}
    other = await lead.call("create_domain_session", domain="api", task="Go", model=flash)
    assert world.actor(other["sessionId"]).state.model == "deepseek-flash"


async def test_a_repeat_within_a_minute_returns_the_first_session(world, lead, pass_time):
    first, again = await create(lead, claim=True), await create(lead, claim=True)

    assert (again["sessionId"], again["existed"]) == (first["sessionId"], True)
    assert len(world.actor(first["sessionId"]).inbox) == 1
    await pass_time(61_000)
    assert (await create(lead, claim=True))["reason"] == "conflict"
    beside = await create(lead, claim=True, allowExistingOwner=True)
    assert beside["claim"] == {"ok": False, "reason": "conflict", "sessionId": first["sessionId"]}


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"cwd": "missing"}, "cwd-not-found"),
        ({"agentPreset": "huge"}, "invalid-preset"),
        ({"model": PRO | {"model": "nope"}}, "invalid-model"),
        ({"permissionPreset": "root"}, "invalid-argument"),
    ],
)
async def test_a_bad_argument_creates_nothing(world, lead, arguments, reason):
    receipt = await create(lead, **arguments)

    assert (receipt["reason"], receipt["created"], len(world.dsh.stored)) == (reason, False, 1)


async def test_no_task_is_sent_if_narrowing_fails_and_a_repeat_finishes_the_job(world, lead):
    world.dsh.fail("sessions.set_permission")

    failed = await create(lead)
    new = world.actor(failed["sessionId"])
    assert (failed["ok"], failed["created"], new.inbox) == (False, True, [])
    world.dsh.faults.clear()

    assert (await create(lead))["sessionId"] == new.id
    assert len(new.inbox) == 1


@pytest.mark.parametrize("exists", [True, False])
async def test_a_failed_attach_never_creates_twice(world, lead, exists):
    async def fail_once(call):
        world.dsh.faults.clear()
        if exists:
            await call()
        raise Refusal("workspace/trouble", "no")

    world.dsh.faults["sessions.create"] = fail_once

    receipt = await create(lead)

    place = receipt["workspace"]
    assert (place["attached"], place["createFallback"]) == (False, not exists)
    assert (bool(place["attachError"]), receipt["pinned"]["ok"]) == (exists, True)
    assert len(world.dsh.stored) == 2


@pytest.mark.parametrize(
    ("reason", "lookup"),
    [("api-unavailable", "workspaceRegistry-unavailable"), ("ENOENT", "resolve-failed")],
)
async def test_it_works_without_the_workspace_registry(world, lead, reason, lookup):
    world.dsh.fail("sessions.workspace_at", reason)
    world.dsh.fail("sessions.pin", reason)

    receipt = await create(lead)

    assert (receipt["created"], receipt["status"]) == (True, "delivered")
    assert (receipt["workspace"]["lookup"], receipt["pinned"]["ok"]) == (lookup, False)


async def test_when_dsh_creates_nothing_no_model_is_changed(world, lead):
    world.dsh.fail("sessions.create")

    receipt = await create(lead, model=PRO | {"model": "deepseek-flash"})

    assert (receipt["reason"], receipt["created"]) == ("create-failed", False)
    assert "models.select" not in dict(world.dsh.calls)


async def test_a_session_in_a_protected_part_of_the_workspace_needs_approval(world, lead):
    await world.configure(approval={"rules": {"directory": "deny"}})
    settings = world.root / "shop" / ".config"
    settings.mkdir()
    world.dsh.agents.protected = [str(settings.resolve())]

    assert (await create(lead, cwd=".config"))["reason"] == "denied"
    assert (await create(lead, cwd="."))["ok"]
