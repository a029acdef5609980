"""MCP peers with real dsh."""

import sys

from dsh_switchboard.harness.driver import eventually
from tests.dsh.test_mail import mail_of
from tests.dsh.test_teams import create, heard, is_member
from tests.support.mcp_client import connect
from tests.support.teams import diligent_member, recruit, task


async def test_a_peer_mails_a_session_and_unblocks_its_team(dsh, model, tmp_path):
    captain = dsh.session()
    model.script(is_member, diligent_member)
    async with connect(dsh.environment(), tmp_path, "--name", "outsider") as peer:
        captain.call("session_send", targetSessionId="outsider", text="Join us?")
        assert await peer.mail() == ["Join us?"]
        await peer.call("session_send", targetSessionId=captain.id, text="Gladly")
        eventually(lambda: mail_of(captain) == ["Gladly"])

        members = [recruit("guest", sessionId="outsider"), "own"]
        own = create(captain, members, [task("guest"), task("own", "t1")])["own"]
        while "Task t1 is yours: Work" not in await peer.mail():
            pass
        await peer.call("team_update_task", taskId="t1", status="completed", output="From afar")

    model.wait_for(lambda request: request.session_id == own and "From afar" in request.new_text)
    eventually(lambda: heard(captain, "All tasks are done: 2 completed"))
    captain.call("team_delete")


def test_dshs_own_mcp_client_lists_and_calls_the_tools(new_dsh, model, scratch):
    config = {
        "transport": "stdio",
        "serverName": "sb",
        "command": sys.executable,
        "args": ["-m", "dsh_switchboard", "mcp", "--name", "through-mcp"],
        "env": {"DSH_SWITCHBOARD_HOME": str(scratch / "home")},
    }
    row = {"id": "sb", "name": "@deepseek-ai/dsh-mcp-client", "config": config}
    me = new_dsh(home=scratch / "home", patch=[{"insert": [row]}]).session()

    receipt = eventually(lambda: me.call("mcp__sb__session_list").get("you"))

    assert receipt == "peer-through-mcp"
    assert "mcp__sb__team_wait" in model.requests(me.id)[-1].tools
