"""Callers branch on reason codes, so each tool's refusal is held to its code."""

import shutil
from pathlib import Path

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.features.domains import file_sync, pausing
from dsh_switchboard.features.plugins import package
from dsh_switchboard.features.skills import tools as skill_tools
from dsh_switchboard.host.models import Completion
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.holds.pauses import Pauses
from dsh_switchboard.services.peers import name_lock
from tests.support.plugins import write_plugin
from tests.support.repositories import Repository

FLASH = {"provider": "scripted", "model": "deepseek-flash"}


@pytest.fixture
async def me(world):
    return await world.session()


def after(monkeypatch, module, name, meanwhile):
    """Let something else happen between a call's approval and its write."""
    original = getattr(module, name)

    async def interrupted(*arguments):
        monkeypatch.setattr(module, name, original)
        await original(*arguments)
        await meanwhile()

    monkeypatch.setattr(module, name, interrupted)


@pytest.mark.parametrize(
    ("tool", "arguments", "reason"),
    [
        ("no_such_tool", {}, "unknown-tool"),
        ("skill_show", {"name": "nope"}, "unknown-skill"),
        ("team_delete", {}, "no-team"),
        ("claim_domain", {"domain": "a:b:c"}, "invalid-domain"),
        ("send_to_domain", {"target": "x", "message": "x", "wake": "true"}, "no-wake-candidate"),
    ],
)
async def test_a_name_that_leads_nowhere_changes_nothing(world, me, tool, arguments, reason):
    assert (await me.call(tool, **arguments))["reason"] == reason
    assert await world.store.read(ownership.everything) == []
    assert (await me.call("message_status"))["count"] == 0


async def test_an_unexpected_exception_is_reported_without_its_text(world, me):
    async def crash(call):
        raise RuntimeError("private")

    world.dsh.faults["skills.get"] = crash

    failed = await me.call("skill_show", name="any")

    assert (failed["reason"], "private" in str(failed)) == ("internal-error", False)


async def test_a_lesson_needs_real_evidence_and_something_new(me):
    me.state.append("tool/result", "It failed")
    lesson = {"type": "fix", "when": "pip fails", "worked": "-", "failed": "-", "why": "-"}

    receipts = [
        await me.call("plasmid_submit", **lesson, evidence=[f"{me.id}:{seq}"])
        for seq in (999, 0, 0)
    ]

    assert [each.get("reason") for each in receipts] == ["bad-evidence", None, "duplicate"]
    assert len((await me.call("plasmid_search"))["results"]) == 1


async def test_a_broken_domains_file_is_left_as_it_is(world):
    path = world.root / "domains.json"
    path.write_text("{broken")

    # The tools pass on only the message, as a warning.
    with pytest.raises(Refusal) as raised:
        await world.store.write(file_sync._settle, path, "here")

    assert (raised.value.reason, path.read_text()) == ("domains-file-unreadable", "{broken")


async def test_an_archived_session_is_not_woken(world, me):
    owner = await world.session(domain="shop:docs")
    await world.dsh.sessions.set_archived(owner.id, True)
    await owner.unload()

    refused = await me.call("send_to_domain", target="docs", message="x", wake="true")

    assert (refused["reason"], owner.state.host) == ("session-archived", None)


async def test_a_yes_to_a_resume_does_not_lift_a_halt_that_came_since(world, me, monkeypatch):
    await world.configure(approval={"rules": {"resume": "allow"}})
    blog = {"scope": "project", "domain": "blog"}
    await world.as_person("set_domain_state", state="paused", **blog)

    async def halt():
        await world.as_person("set_domain_state", state="paused", halt=True, **blog)

    after(monkeypatch, pausing, "_authorize_resume", halt)

    assert (await me.call("set_domain_state", state="active", **blog))["reason"] == "pause-changed"
    assert len(await world.store.read(lambda tx: Pauses(tx).halts)) == 1


async def test_a_yes_to_a_skill_does_not_enable_its_replacement(me, monkeypatch):
    async def add_disabled(content):
        await me.call("skill_remove", name="style")
        await me.call("skill_add", name="style", description="d", content=content)
        await me.call("skill_disable", name="style")

    await add_disabled("Be brief")
    after(monkeypatch, skill_tools, "_authorize", lambda: add_disabled("Be long"))

    assert (await me.call("skill_enable", name="style"))["reason"] == "skill-changed"
    assert (await me.call("skill_list"))["disabled"] == ["style"]


async def test_a_plugin_that_is_edited_after_its_yes_is_not_loaded(world, me, monkeypatch):
    await world.configure(approval={"rules": {"plugin": "allow"}})
    directory, copy = world.root / "greeter", package.copy

    def edit_then_copy(source, target):
        write_plugin(directory, "edited")
        copy(source, target)

    monkeypatch.setattr(package, "copy", edit_then_copy)

    refused = await me.call("dev_inject_plugin", dir=write_plugin(directory, "allowed"))

    assert (refused["reason"], world.dsh.plugins.running) == ("plugin-changed", {})
    assert (await me.call("dev_injected_list"))["count"] == 0


async def test_a_reply_that_breaks_off_is_no_answer(world, me):
    async def break_off(*arguments, **options):
        return Completion(finish="stream-failed", text="Half", reasoning="")

    world.dsh.models.complete = break_off

    assert (await me.call("model_call", prompt="x", **FLASH))["reason"] == "model-failed"


async def test_no_subagent_starts_while_the_host_has_no_room(world, me):
    world.dsh.mail.slots = 0

    refused = await me.call("spawn_model_subagent", prompt="x")

    assert (refused["reason"], list(world.dsh.stored)) == ("no-free-slot", [me.id])


async def test_a_session_whose_sandbox_was_not_applied_gets_no_task(world, me):
    async def ignore(session_id, preset):
        return await world.dsh.sessions.permissions(session_id)

    world.dsh.sessions.set_permission = ignore

    refused = await me.call(
        "create_domain_session", domain="docs", task="Write it", permissionPreset="read-only"
    )

    assert refused["reason"] == "sandbox-not-applied"
    assert not any(each.inbox for each in world.dsh.stored.values())


async def test_the_git_tools_say_that_git_is_missing(me, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)

    assert (await me.call("git_status"))["reason"] == "git-missing"


async def test_git_never_runs_without_the_sandbox(world, me):
    world.dsh.fail("agents.confine", "SANDBOX_UNAVAILABLE")

    assert (await me.call("git_status"))["reason"] == "sandbox-unavailable"


async def test_a_damaged_repository_is_a_failure_of_git(world, me):
    async def unconfined(session_id, command):
        return command

    world.dsh.agents.confine = unconfined
    Repository(me.state.cwd).commit("First", {"a.txt": "a"})
    Path(me.state.cwd, ".git", "index").write_bytes(b"damaged" * 99)

    assert (await me.call("git_status"))["reason"] == "git-failed"


async def test_a_peers_name_is_not_given_out_twice(world, peers):
    web = await peers.join("web")

    with pytest.raises(Refusal) as raised:
        await name_lock.named(world.hub, "web", web.cwd)

    assert raised.value.reason == "name-taken"
    assert (await web.call("mailbox_check"))["ok"]
