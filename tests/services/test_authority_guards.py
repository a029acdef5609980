"""Requests that never reach the person, and answers that last no longer than they should."""

import pytest

from dsh_switchboard.admin.controls import answer
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.teams.tools.access import ask_for_access
from dsh_switchboard.services.approvals import approvals

PRO = {"provider": "scripted", "model": "deepseek-pro"}


async def test_wider_access_is_asked_only_for_a_member_and_a_command_that_can_be_shown(world, team):
    crew = await team("a")
    outsider = await world.session(parent=crew.captain)

    for who, command, reason in (
        (outsider, "ls", "restricted"),
        (crew["a"], "x" * 4001, "too-large"),
    ):
        with pytest.raises(Refusal) as raised:
            await ask_for_access(who.as_call("bash"), "To look", {"command": command})
        assert raised.value.reason == reason

    assert await world.store.read(approvals.pending) == []


async def test_a_prompt_lifts_no_other_sessions_no(world):
    asker, other = await world.session(), await world.session()
    asked = await asker.call("set_model", **PRO)
    await world.store.write(answer, asked["approvalId"], False, "board")

    await other.prompt()

    assert (await asker.call("set_model", **PRO))["reason"] == "denied"


async def test_a_no_to_a_peer_runs_out_since_no_prompt_lifts_it(world, peers):
    web = await peers.join("web")
    await world.session(domain="shop:docs")
    asked = await web.call("claim_domain", domain="docs", force=True)
    await world.store.write(answer, asked["approvalId"], False, "board")

    denial = await world.store.read(approvals.get, asked["approvalId"])

    assert (denial.status, denial.expires_at is not None) == ("denied", True)


async def test_a_yes_for_one_call_cannot_be_revoked_as_a_grant(world):
    asker = await world.session()
    asked = await asker.call("set_model", **PRO)
    await world.store.write(answer, asked["approvalId"], True, "board")

    with pytest.raises(Refusal, match="not a standing grant"):
        await world.store.write(approvals.revoke, asked["approvalId"])

    assert (await asker.call("set_model", **PRO))["ok"]


async def test_a_provider_that_cannot_list_its_models_says_why(world):
    asker = await world.session()
    scripted, other = world.dsh.models.offered
    world.dsh.models.offered = [scripted, other.model_copy(update={"error": "No key"})]

    refused = await asker.call("spawn_model_subagent", prompt="x", provider="other")

    assert (refused["reason"], "No key" in refused["error"]) == ("invalid-model", True)
