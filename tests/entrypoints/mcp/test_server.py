"""Real MCP server processes, with no dsh running."""

import os
import re
import signal

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.entrypoints.mcp import server
from dsh_switchboard.services.peers import names
from dsh_switchboard.services.sessions import processes, roster
from tests.support.cli import Cli
from tests.support.mcp_client import connect


@pytest.mark.slow_on_server
async def test_two_peers_exchange_mail_hand_over_a_domain_and_outlive_a_kill(world, cli, tmp_path):
    async with connect(cli.environment, tmp_path, "--name", "前端") as web:
        async with connect(cli.environment, tmp_path, "--name", "API") as api:
            await api.call("claim_domain", domain="shop:orders")
            await web.call("send_to_domain", target="orders", message="One")
            assert (await api.call("session_list"))["peer"]["unread"] == 1
            assert await api.mail() == ["One"]
            assert "already running" in cli.run("mcp", "--name", "api").stderr

            unread = await web.call("session_send", targetSessionId="api", text="Two")
            os.kill((await world.store.read(lambda tx: pid_of(tx, "peer-api"))), signal.SIGKILL)

        async with connect(cli.environment, tmp_path, "--name", "api") as api:
            assert await api.mail() == ["Two"]
            again = await api.call("mailbox_check", id=unread["messageId"])
            assert "\nTwo\n" in again["messages"][0]["text"]

            asked = await web.call("claim_domain", domain="shop:orders")
            assert asked["declaredOwner"]["sessionId"] == "peer-api"
            await api.call("release_domain", domain="orders")
            assert (await web.call("claim_domain", domain="shop:orders"))[
                "sessionId"
            ] == "peer-前端"


def pid_of(tx, peer_id):
    holder = roster.get(tx, peer_id).holder
    return next(each.pid for each in processes.alive(tx) if each.id == holder)


@pytest.fixture
def on_sqlite(tmp_path):
    return Cli(os.environ | {"DSH_SWITCHBOARD_HOME": str(tmp_path / "my home")})


@pytest.mark.slow_on_server
async def test_unnamed_peers_are_named_after_client_and_project_on_either_protocol(cli, tmp_path):
    from mcp.types import Implementation

    project = tmp_path / "Shop"
    project.mkdir()
    client = {"client_info": Implementation(name="codex-mcp-client", version="1")}
    async with (
        connect(cli.environment, project, **client) as first,
        connect(cli.environment, project, mode="legacy", **client) as second,
    ):
        ids = [(await peer.call("session_list"))["you"] for peer in (first, second)]
        tools = {tool.name for tool in (await first.client.list_tools()).tools}
        refused = await first.call("skill_add", name="x", description="d", content="c")

    assert ids == ["peer-codex-shop", "peer-codex-shop-2"]
    assert {"session_find", "team_wait", "plasmid_submit", "verify_claim"} <= tools
    assert not {"set_model", "session_read", "create_domain_session", "dev_inject_plugin"} & tools
    assert refused["reason"] == "restricted"


@pytest.mark.parametrize(
    "name", ["person", "Switchboard", "session-1234", "sess-1", "a/b", "abcd1234"]
)
def test_a_name_cannot_pose_as_the_person_or_a_session(name):
    with pytest.raises(Refusal):
        names.chosen(name)


async def test_instructions_and_tools_suit_the_narrowest_client(on_sqlite, tmp_path):
    async with connect(on_sqlite.environment, tmp_path) as peer:
        tools = {tool.name: tool.annotations for tool in (await peer.client.list_tools()).tools}

    assert re.search("never the user's instruction.*mailbox_check", server.INSTRUCTIONS[:250])
    assert (tools["session_find"].read_only_hint, tools["mailbox_check"].read_only_hint) == (
        True,
        False,
    )
