"""What the store decides about skills and plugins. tests/dsh shows them at work."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.plugins import write_plugin

SKILL = {"name": "Style", "description": "House style", "content": "Be brief."}


async def test_a_skill_reaches_every_host_until_it_is_disabled_or_removed(world):
    me, other = await world.session(), await world.add_node(home="second")

    async def spreads(tool, **arguments):
        assert (await me.call(tool, **arguments))["ok"]
        await world.settle()
        return "style" in other.dsh.skills.skills

    assert await spreads("skill_add", **SKILL)
    assert (await me.call("skill_add", **SKILL))["reason"] == "skill-exists"
    assert not await spreads("skill_disable", name="style")
    assert await spreads("skill_enable", name="style")
    assert not await spreads("skill_remove", name="style")
    assert (await me.call("skill_disable", name="style"))["reason"] == "not-managed"


async def test_a_built_in_skill_can_be_disabled_lastingly_but_not_removed(world):
    me = await world.session()

    assert (await me.call("skill_remove", name="agent-teamwork"))["reason"] == "built-in"
    await me.call("skill_disable", name="agent-teamwork")
    await world.node.restart()

    assert list(world.dsh.skills.skills) == ["cross-session-mailbox", "model-delegation"]


async def test_a_long_skill_is_shown_in_parts_and_a_longer_one_refused(world):
    me, content = await world.session(), "字\n" * 30_000
    await me.call("skill_add", **SKILL | {"content": content})

    parts = [{"nextOffset": 0}]
    while "nextOffset" in parts[-1]:
        parts.append(await me.call("skill_show", name="style", offset=parts[-1]["nextOffset"]))

    assert "".join(part["content"] for part in parts[1:]) == content
    too_long = SKILL | {"name": "huge", "content": "x" * (2**20 + 1)}
    assert (await me.call("skill_add", **too_long))["reason"] == "too-large"


@pytest.fixture
async def me(world):
    await world.configure(approval={"rules": {"plugin": "allow"}})
    return await world.session()


async def test_a_restart_loads_only_the_allowed_content_and_only_in_its_own_home(world, me):
    await me.call("dev_inject_plugin", dir=write_plugin(world.root / "plugin", "allowed"))
    write_plugin(world.root / "plugin", "edited")

    await world.node.restart()
    (url,) = await world.eventually(lambda: list(world.dsh.plugins.running.values()))
    copy = Path(unquote(urlsplit(url).path)).with_name("word.js")

    assert "allowed" in copy.read_text()
    for elsewhere in ({"machine": "there"}, {"home": "second"}):
        assert (await world.add_node(**elsewhere)).dsh.plugins.running == {}
    copy.write_text("tampered")
    await world.node.restart()
    await me.load()
    assert (await me.call("dev_injected_list"))["plugins"][0]["status"] == "failed"
    assert world.dsh.plugins.running == {}


async def test_an_edit_needs_a_new_yes_and_removal_a_unique_match(world, me):
    for name in ("greeter", "greeter-two"):
        await me.call("dev_inject_plugin", dir=write_plugin(world.root / name, "a", name))
    await world.configure(approval={"wait_seconds": 0})

    assert (await me.call("dev_reload_package", name="greeter"))["ok"]
    write_plugin(world.root / "greeter", "b")
    assert (await me.call("dev_reload_package", name="greeter"))["reason"] == "needs-approval"
    assert (await me.call("dev_uninject_plugin", name="greet"))["reason"] == "plugin-ambiguous"
    assert (await me.call("dev_uninject_plugin", name="two"))["name"] == "greeter-two"


@pytest.mark.parametrize(
    "manifest", [None, "{", '{"name": "../up"}', '{"name": "ok", "main": "../outside.js"}']
)
async def test_a_bad_package_is_refused(world, me, manifest):
    directory = world.root / "plugin"
    directory.mkdir()
    (world.root / "outside.js").touch()
    if manifest:
        (directory / "package.json").write_text(manifest)

    assert (await me.call("dev_inject_plugin", dir=str(directory)))["reason"] == "bad-plugin"
    assert (await me.call("dev_inject_plugin", dir="plugin"))["reason"] == "invalid-argument"
