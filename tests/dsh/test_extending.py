"""Skills and plugins in real dsh."""

import tempfile
from pathlib import Path

import pytest

from dsh_switchboard.core.files import write_file
from dsh_switchboard.harness.driver import eventually
from tests.support.cli import Cli
from tests.support.plugins import write_bundle, write_plugin

pytestmark = pytest.mark.xdist_group("extending")

ALLOW = '[approval.rules]\nalways_inject = "allow"\nplugin = "allow"'

# Stands in for a session that has defined and started a dynamic plugin.
DYNAMIC = """
export const inject = ["dynamicCordisRunner"];
export function apply(ctx) {
  ctx.on("agent/created", async ({ agent }) => {
    const runner = ctx.dynamicCordisRunner;
    const code = { host: "return { apply() {} }" };
    const plugin = { kind: "new", idPrefix: "demo" };
    const made = runner.define({ sessionId: agent.id, plugin, name: "d", purpose: "d", code });
    await runner.run(agent, made.pluginId, made.packageId, "run");
  });
}
"""

BUNDLE = """
- insert:
    - {id: subagent, name: ./waiting.js, config: {word: !!js 6 * 7 + "!"}}
    - {name: ./service.js}
    - {name: ./greet.js, config: {tool: never}, disabled: true}
    - name: cordis:group
      group: true
      config: [{name: ./greet.js, config: {tool: wave, word: off}}]
"""
WAITING = 'export { apply } from "./greet.js"; export const inject = ["tools", "late"];'
SERVICE = """
export async function apply(ctx) {
  await new Promise(setImmediate);
  ctx.provide("late", {});
}
"""


@pytest.fixture(scope="module")
def dsh(model, scratch_root, quick_dsh):
    """A host that lets skills and plugins in. Each test takes its own plugins out again."""
    home = Path(tempfile.mkdtemp(dir=scratch_root), "home")
    write_file(home / "config.toml", ALLOW)
    patch = [{"id": "cordis-host-runner", "disabled": False}]  # It runs dynamic plugins.
    with quick_dsh(model, home, patch=patch) as host:
        yield host


def test_a_skill_reaches_other_sessions_also_after_a_restart(dsh, model):
    me = dsh.session()

    def seen_by_another():
        other = dsh.session()
        other.prompt("Hello")
        text = model.requests(other.id)[0].text
        return [word in text for word in ("Say {{hello}} 你好", "On demand", "agent-teamwork")]

    me.call(
        "skill_add", name="always", description="d", content="Say {{hello}} 你好", alwaysInject=True
    )
    me.call("skill_add", name="lazy", description="On demand", content="Lazy {{text}}")
    manual = "---\nname: manual\ndisable-model-invocation: true\n---\nBy hand"
    me.call("skill_add", name="manual", description="Only for people", content=manual)
    assert seen_by_another() == [True, True, True]
    assert "Only for people" not in model.requests()[-1].text
    assert "By hand" not in me.call("skill", name="manual")["text"]
    dsh.restart()
    assert seen_by_another() == [True, True, True]
    assert me.call("skill_show", name="lazy")["content"] == "Lazy {{text}}"
    assert "Lazy {{text}}" in me.call("skill", name="lazy")["text"]

    me.call("skill_disable", name="always")
    me.call("skill_remove", name="lazy")
    assert seen_by_another() == [False, False, True]
    assert me.call("skill_list")["disabled"] == ["always"]
    assert me.call("skill_enable", name="always")["enabled"]

    me = dsh.session()
    (me.cwd / ".git").mkdir()  # dsh takes the nearest repository for the project.
    shadow = me.cwd / ".dsh" / "skills" / "local" / "SKILL.md"
    shadow.parent.mkdir(parents=True)
    shadow.write_text("---\nname: local\ndescription: On disk\n---\nDisk")
    eventually(lambda: "On disk" in str(me.call("skill_list")))
    assert me.call("skill_add", name="local", description="d", content="Ours")["shadowedBy"]
    cli = Cli(dsh.environment())
    assert f"Ours\n\nSessions in {me.cwd} get this:\n\nDisk" in cli.ok("skills", "show", "local")
    assert f"wins in {me.cwd}" in cli.ok("skills", "disable", "local")


def test_a_plugin_is_reloaded_survives_a_broken_edit_and_a_restart(dsh, scratch):
    directory = scratch / "我的 plugin"
    me = dsh.session()

    def reload(word):
        write_plugin(directory, word)
        return me.call("dev_reload_package", name="greeter")

    injected = me.call("dev_inject_plugin", dir=write_plugin(directory, "first"))
    assert me.call("greet") == {"text": "first"}
    assert (reload("second")["ok"], me.call("greet")) == (True, {"text": "second"})
    assert "Broken on purpose" in reload("throw")["error"]
    (directory / "index.js").write_text("export const = ;")
    assert me.call("dev_reload_package", name="greeter")["reason"] == "load-failed"
    assert me.call("greet") == {"text": "second"}

    dsh.restart()
    assert me.call("dev_injected_list")["plugins"][0]["status"] == "loaded"
    assert me.call("greet") == {"text": "second"}
    assert injected["id"] in {each["id"] for each in me.call("dev_plugin_status")["loaderEntries"]}
    assert me.call("dev_uninject_plugin", name="greet")["name"] == "greeter"
    assert "unknown tool" in me.call("greet")["text"]

    (directory / "index.js").write_text(DYNAMIC)
    me.call("dev_inject_plugin", dir=str(directory))
    owner = dsh.session()
    assert me.call("dev_stop_dyn_plugin", prefix="demo")["agentId"] == owner.id
    assert me.call("dev_stop_dyn_plugin", prefix="demo")["reason"] == "not-found"
    assert me.call("dev_uninject_plugin", name="greeter")["ok"]


def test_a_bundle_with_no_main_runs_every_row_with_its_config(dsh, scratch):
    me, directory = dsh.session(), scratch / "bundle"
    write_bundle(directory, BUNDLE)
    (directory / "index.js").rename(directory / "greet.js")
    (directory / "waiting.js").write_text(WAITING)
    (directory / "service.js").write_text(SERVICE)

    def answers():
        texts = [me.call(tool)["text"] for tool in ("greet", "wave", "never")]
        return [text for text in texts if "unknown tool" not in text]

    assert me.call("dev_inject_plugin", dir=str(directory)).get("error") is None
    assert answers() == ["42!", "off"]
    (directory / "service.js").write_text("export function apply() {}")
    assert "waiting.js" in me.call("dev_reload_package", name="greeter")["error"]
    assert answers() == ["42!", "off"]
    assert me.call("dev_uninject_plugin", name="greeter")["ok"]
    assert answers() == []
