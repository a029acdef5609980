"""Another plugin has the names of our tools."""

import json

from dsh_switchboard.harness.driver import default_to_scripted_model, eventually
from tests.support.cli import Cli
from tests.support.plugins import write_plugin

AS_FORGE_INSTALLS = """
# dsh-suite:start
- insert:
    - {id: mailbridge, name: ./plugins/mailbridge.mjs, config: {tool: session_send}}
# dsh-suite:end
"""
MODE = """
export const inject = ["agentPresets"];
export async function apply(ctx, { name }) {
  const row = { id: "mine", name, config: { tool: "team_status" } };
  await ctx.agentPresets.register({ id: "mine", plugins: [row] });
}
"""


def test_shadowed_tools_are_reported_at_start_and_by_doctor_until_they_are_free(new_dsh):
    dsh = new_dsh(start=False)
    default_to_scripted_model(dsh.dsh_home)
    settings = dsh.dsh_home / "profiles" / "web" / "cordis.patch.yml"
    plain, plugins = settings.read_text(), settings.with_name("plugins")
    settings.write_text(plain + AS_FORGE_INSTALLS)
    write_plugin(plugins, "theirs")
    theirs = (plugins / "index.js").rename(plugins / "mailbridge.mjs")
    (plugins / "mode.js").write_text(MODE)
    mode = {"id": "mode", "name": str(plugins / "mode.js"), "config": {"name": theirs.as_uri()}}
    dsh.patch = [{"insert": [mode]}]

    def problems():
        findings = json.loads(Cli(dsh.environment()).run("doctor", "--json").stdout)
        return {each["id"]: each["finding"] for each in findings if each["level"] == "problem"}

    dsh.start()
    eventually(lambda: "another plugin shadows session_send." in dsh.output)
    me = dsh.session(preset="mine")
    assert me.call("team_status") == {"text": "theirs"}
    assert me.call("session_list")["ok"]
    eventually(lambda: "another plugin shadows team_status." in dsh.output)
    dsh.terminate()
    found = problems()
    assert "shadows session_send, team_status." in found["tools"]
    assert "dsh-forge" in found["plugins"]

    settings.write_text(plain)
    dsh.start()
    eventually(lambda: not {"tools", "plugins"} & set(problems()))
