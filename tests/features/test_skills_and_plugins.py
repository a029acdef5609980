"""What the store decides about skills and plugins. tests/dsh shows them at work."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from dsh_switchboard.features.skills import library
from tests.support.plugins import write_bundle, write_plugin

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


@pytest.mark.parametrize(
    ("head", "arguments", "expected"),
    [
        ("disable-model-invocation: true", {"modelInvocable": True}, (False, True, None)),
        ("user-invocable: 'No'\r\nwhenToUse: Always", {}, (True, False, "Always")),
        ("disable-model-invocation: false", {"modelInvocable": False}, (False, True, None)),
        ('whenToUse: "a\\0"', {}, (True, True, "a\ufffd")),
        ("when_to_use: Always", {"whenToUse": "Mine"}, (True, True, "Mine")),
    ],
)
async def test_front_matter_is_applied_and_taken_off(world, head, arguments, expected):
    me, content = await world.session(), f"\ufeff---\r\nname: x\n{head}\n---\r\n\nA\n---\nB"

    await me.call("skill_add", **SKILL | arguments | {"content": content})

    skill = await world.store.read(library.whole, "style")
    assert (skill.model_invocable, skill.user_invocable, skill.when_to_use) == expected
    assert skill.content == "A\n---\nB"


@pytest.mark.parametrize(
    "content",
    [
        "---\n    disable-model-invocation: true\n---\nA",
        "```markdown\r\n---\r\ndisable-model-invocation: true\r\n---\r\nA\r\n```\r\n",
    ],
)
async def test_front_matter_may_be_indented_or_fenced(world, content):
    me = await world.session()

    await me.call("skill_add", **SKILL | {"content": content})

    assert not (await world.store.read(library.whole, "style")).model_invocable


async def test_unreadable_front_matter_is_refused_and_a_rule_is_text(world):
    me, ruled = await world.session(), "---\nNote: be brief.\n---\nText"

    for wrong in (
        "description: a: b\n---\nText",
        "user-invocable: maybe\n---\nText",
        "name: x\n---",
    ):
        refused = await me.call("skill_add", **SKILL | {"content": f"---\n{wrong}"})
        assert refused["reason"] == "invalid-argument"
    await me.call("skill_add", **SKILL | {"content": ruled})

    assert (await me.call("skill_show", name="style"))["content"] == ruled


@pytest.fixture
async def me(world):
    await world.configure(approval={"rules": {"plugin": "allow"}})
    return await world.session()


async def test_a_restart_loads_only_the_allowed_content_and_only_in_its_own_home(world, me):
    await me.call("dev_inject_plugin", dir=write_plugin(world.root / "plugin", "allowed"))
    write_plugin(world.root / "plugin", "edited")

    await world.node.restart()
    ((row,),) = await world.eventually(lambda: list(world.dsh.plugins.running.values()))
    copy = Path(unquote(urlsplit(row["name"]).path)).with_name("word.js")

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


async def test_a_relative_directory_starts_where_the_session_works(world, me):
    directory = Path(me.state.cwd, "plugin")
    directory.parent.mkdir(parents=True, exist_ok=True)
    write_plugin(directory, "a")

    assert (await me.call("dev_inject_plugin", dir="plugin"))["dir"] == str(directory)


async def test_a_bundles_rows_are_found_as_dsh_finds_them(world, me):
    patch = """
    - insert:
        - {id: a, name: ../index.js, config: {old: 1}}
        - {name: greeter/parts/word, config: {effort: off, at: 12:30, n: 2, on: true}}
        - {name: helper}
        - {name: "@deepseek-ai/dsh-mcp-client", disabled: !!js 1 > 2}
    - {id: a, config: {new: ~}}
    - {id: a, name: another, config: {}}
    - {id: subagent, disabled: true}
    """
    directory = world.root / "plugin"
    write_bundle(directory, patch, "dsh/patch.yml", exports={"./parts/*": "./*.js"})
    (directory / "node_modules").mkdir()
    write_plugin(directory / "node_modules" / "helper", "a", "helper")

    loaded = await me.call("dev_inject_plugin", dir=str(directory))

    rows = world.dsh.plugins.running[loaded["id"]]
    assert [(re.sub(r"file:.*/c-\w+", ".", row["name"]), row["config"]) for row in rows] == [
        ("./index.js", {"new": None}),
        ("./word.js", {"effort": "off", "at": "12:30", "n": 2, "on": True}),
        ("./node_modules/helper/index.js", {}),
        ("@deepseek-ai/dsh-mcp-client", {}),
    ]
    assert rows[3]["disabled"] == {"__jsExpr": "1 > 2"}
    assert "not applied: subagent" in loaded["note"]


@pytest.mark.parametrize(
    "patch",
    [
        "- insert: [{name: ../outside.js}]",
        "- insert: [{name: 'OUTSIDE'}]",
        "- insert: [{name: 'file://OUTSIDE'}]",
        "- insert: [{name: greeter/../outside.js}]",
        "- insert: [{name: 'cordis:group', group: true, config: [{name: ../outside.js}]}]",
        "- insert: [{id: nameless}]",
        "- insert: [{name: ./index.js, config: &endless [*endless]}]",
        "- insert: [{name: ./index.js, config: 1e999}]",
        "- insert: [{name: ./index.js, config: !!bool maybe}]",
        "- insert: [",
        "insert: 1",
    ],
)
async def test_a_patch_that_is_broken_or_leads_out_of_the_package_is_refused(world, me, patch):
    (outside := world.root / "outside.js").touch()
    directory = write_bundle(world.root / "plugin", patch.replace("OUTSIDE", outside.as_posix()))

    assert (await me.call("dev_inject_plugin", dir=directory))["reason"] == "bad-plugin"
