"""Skills and plugins in real dsh."""

from dsh_switchboard.harness.driver import eventually
from tests.support.cli import Cli
from tests.support.plugins import write_plugin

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


def test_a_skill_reaches_other_sessions_also_after_a_restart(new_dsh, model):
    dsh = new_dsh(config=ALLOW)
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
    assert seen_by_another() == [True, True, True]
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


def test_a_plugin_is_reloaded_survives_a_broken_edit_and_a_restart(new_dsh, scratch):
    dsh, directory = new_dsh(config=ALLOW), scratch / "我的 plugin"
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
