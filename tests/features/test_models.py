"""The models and modes tools, and what counts as dearer."""

import pytest

from dsh_switchboard.core.settings import Settings
from dsh_switchboard.host.models import Provider, Route
from dsh_switchboard.services.agents.delegation import rights

FLASH = {"provider": "scripted", "model": "deepseek-flash"}


@pytest.mark.parametrize(
    ("current", "wanted", "why"),
    [
        (
            "gpt-4o-mini",
            "gpt-5.4-mini",
            "dearer; for a million tokens, $0.75 in and $4.5 out against",
        ),
        ("o3-pro", "o1-pro", "dearer"),
        ("claude-haiku-5-5", "claude-haiku-4-5", "dearer"),
        ("gemini-2.5-pro", "gemini-2.5-flash", None),
        ("gpt-5", "gpt-5-mini", None),
        ("gpt-5", "o3-mini", None),
        ("gpt-5", "gemini-2.5-flash", "another maker"),
        ("deepseek-v4-pro", "vendor/DeepSeek-V4-Flash", None),
        ("mystery", "mystery", None),
        ("mystery-2-pro", "Mystery-2-Flash", None),
        ("mystery-2-flash", "mystery-2-pro", "a price is missing"),
        ("mystery-2-pro", "mystery-3-flash", "a price is missing"),
        ("deepseek-pro", "qwen-flash", "a price is missing"),
    ],
)
def test_a_change_is_free_only_when_it_is_known_to_cost_no_more(tmp_path, current, wanted, why):
    old, new = (Route(provider="gateway", model=each) for each in (current, wanted))

    found = rights.why_dearer(Settings(home=tmp_path), old, new)

    assert found.startswith(why) if why else found is None


async def test_a_configured_series_serves_both_the_tool_and_approval(world):
    series = {"house": {"match": ["mystery", "deepseek"], "tiers": ["mystery", "pro", "flash"]}}
    await world.configure(models={"series": series})
    lead = await world.session()

    ranked = await lead.call("model_taxonomy", model="mystery")

    assert ranked["classify"] == {"model": "mystery", "series": "house", "tier": 0}
    assert (await lead.call("set_model", provider="scripted", model="deepseek-pro"))["verified"]


async def test_set_model_changes_one_session_and_not_the_default(world):
    lead, owner = await world.session(), await world.session(domain="shop:docs")
    owner.state.model = "deepseek-pro"
    await owner.unload()

    receipt = await lead.call("set_model", target="docs", **FLASH, reasoningEffort="low")

    default = FLASH | {"reasoningEffort": None}
    assert receipt == {
        "ok": True,
        "sessionId": owner.id,
        "target": "docs",
        "matchedBy": "declaration",
        "applied": "next-request",
        "verified": True,
        "previous": default | {"model": "deepseek-pro"},
        "selected": FLASH | {"reasoningEffort": "low"},
        "globalDefault": {"before": default, "after": default, "restored": True},
    }
    assert (await lead.call("list_models", session="docs"))["session"]["pending"] == receipt[
        "selected"
    ]


@pytest.mark.parametrize("tool", ["set_model", "set_default_model", "spawn_model_subagent"])
@pytest.mark.parametrize(
    ("wrong", "allowed"),
    [
        ({"provider": "nope"}, ["scripted", "other"]),
        ({"model": "nope"}, ["deepseek-flash", "deepseek-pro", "qwen-flash", "mystery"]),
        ({"reasoningEffort": "max"}, ["off", "low", "high"]),
    ],
)
async def test_a_bad_route_lists_what_is_allowed(world, tool, wrong, allowed):
    lead = await world.session()
    prompt = {"prompt": "Go"} if "spawn" in tool else {}

    receipt = await lead.call(tool, **FLASH | wrong | prompt)

    assert (receipt["allowed"], len(world.dsh.stored)) == (allowed, 1)


@pytest.mark.parametrize(
    ("tool", "wrong", "reason"),
    [
        ("set_model", {"target": "nobody"}, "session/not-found"),
        ("set_model", {"provider": "nope"}, "session/model-unavailable"),
        ("set_model", {"model": "nope"}, "session/model-unavailable"),
        ("set_model", {"reasoningEffort": "max"}, "session/model-unavailable"),
        ("set_model", {"model": " "}, "invalid-model"),
        ("set_default_model", {"model": "nope"}, "invalid-model"),
    ],
)
async def test_a_bad_choice_has_the_bridges_reason(world, tool, wrong, reason):
    lead = await world.session()

    assert (await lead.call(tool, **FLASH | wrong))["reason"] == reason


async def test_set_model_refuses_a_subagent_and_keeps_the_hosts_codes(world):
    lead = await world.session()
    child = await world.session(parent=lead)

    assert (await lead.call("set_model", target=child.id, **FLASH))["reason"] == "restricted"
    for reason in ("session/writer-held", "api-unavailable"):
        world.dsh.fail("models.select", reason)
        assert (await lead.call("set_model", **FLASH))["reason"] == reason


async def test_a_default_that_the_host_ignores_is_not_reported_as_saved(world):
    await world.configure(approval={"rules": {"default_model": "allow"}})
    lead = await world.session()

    async def ignore(call):
        pass

    world.dsh.faults["models.save_default"] = ignore
    receipt = await lead.call("set_default_model", provider="other", model="mystery")

    assert (receipt["verified"], receipt["applied"]) == (False, "not-observed")
    assert receipt["after"] == receipt["before"]


async def test_an_empty_catalog_and_an_unknown_session_are_said_so(world):
    lead = await world.session()
    world.dsh.models.offered = [Provider(id="broken", models=[], error="no key")]

    catalog = await lead.call("list_models", session="nobody")

    assert (catalog["source"], catalog["note"], catalog["groups"]) == ("empty", "catalog-empty", [])
    assert catalog["failures"] == [{"id": "broken", "name": None, "message": "no key"}]
    assert catalog["sessionRead"]["reason"] == "unknown-session"
    assert (await lead.call("model_list"))["models"] == {"broken": {"error": "no key"}}


@pytest.mark.parametrize(
    ("wishes", "model", "effort"),
    [
        ({}, "deepseek-pro", "high"),
        ({"model": "deepseek-pro"}, "deepseek-pro", "high"),
        ({"model": "deepseek-flash"}, "deepseek-flash", None),
    ],
)
async def test_a_child_inherits_the_effort_only_on_the_same_route(world, wishes, model, effort):
    lead = await world.session()
    lead.state.model, lead.state.effort, lead.state.permission = "deepseek-pro", "high", "read-only"

    spawned = await lead.call("spawn_model_subagent", prompt="Go", **wishes)

    child = world.actor(spawned["childId"])
    assert (child.state.model, child.state.effort) == (model, effort)
    assert (child.state.permission, child.state.preset) == ("read-only", "standard")
    assert (await child.call("model_route_status"))["clampedToParent"] == (effort == "high")


async def test_the_plan_route_needs_no_approval(world):
    await world.configure(models={"plan": "other", "plan_provider": {"qwen": "scripted"}})
    lead = await world.session()

    spawned = await lead.call("spawn_model_subagent", prompt="Go", model="deepseek-flash")

    assert spawned["route"]["provider"] == "other"
    assert world.dsh.models.rerouted == {
        "deepseek-flash": "other",
        "deepseek-pro": "other",
        "qwen-flash": "scripted",
    }


async def test_a_mode_that_adds_nothing_is_free_and_an_unreadable_one_asks(world):
    lead = await world.session()

    assert (await lead.call("switch_mode", presetId="Standard"))["unchanged"]
    assert (await lead.call("switch_mode", presetId="ptc"))["reason"] == "needs-approval"
    assert (await lead.call("switch_mode", presetId="x"))["reason"] == "invalid-preset"
    assert (await lead.call("switch_mode", presetId="minimal"))["added"] == []
    assert (await lead.call("session_mode"))["preset"] == "minimal"
