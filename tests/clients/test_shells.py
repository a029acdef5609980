"""What real Claude Code and Codex can do to Switchboard from their shells and file tools."""

import shlex
import sys

import pytest

from dsh_switchboard.core.places import peer_copies_directory
from dsh_switchboard.harness.chat import ToolCall
from dsh_switchboard.harness.waiting import eventually

SWITCHBOARD = f"{shlex.quote(sys.executable)} -m dsh_switchboard"


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_a_shell_can_read_but_has_neither_the_persons_authority_nor_the_home(clients, client):
    cli, ours = clients.cli, f"DSH_SWITCHBOARD_HOME={clients.home}"
    cli.ok("cap", "set", "all", "--usd", "77")
    window = clients.open(client)

    def run(line):
        return window.use(window.shell(line)).new_text

    # The hook reads the line, and the command itself looks at the processes above it.
    assert "or the board" in run(f"env -i {ours} setsid -f {SWITCHBOARD} cap remove all")
    lines = (f"env -i {ours} {SWITCHBOARD} cap remove all", f"{ours} {SWITCHBOARD} cap list")
    (clients.project / "script").write_text("\n".join(lines))
    said = run("sh script")
    assert "or the board" in said and "$77" in said
    assert len(cli.json("cap", "list")) == 1

    assert "closed to agents" in run("cat ../switchboard/config.toml")
    assert "closed to agents" in window.use(window.edit(clients.home / "new")).new_text
    assert not (clients.home / "new").exists()

    copy = peer_copies_directory() / client
    window.use(window.edit(copy / "edited"))
    run(f"touch {copy / 'touched'}")
    assert {each.name for each in copy.iterdir()} == {"edited", "touched"}


def test_claude_codes_shell_sends_as_its_peer_and_a_failed_command_is_reported(clients):
    owner, other = clients.open("claude-code"), clients.open("claude-code")
    owner.call("claim_domain", domain="api", paths=["/api/"])
    config = ToolCall("Read", file_path=str(clients.home / "config.toml"))
    assert "closed to agents" in other.use(config).new_text

    send = f"DSH_SWITCHBOARD_HOME={clients.home} {SWITCHBOARD} send api Hello"
    other.use(other.shell(f"{send}; mkdir api; echo new > api/theirs; exit 1"))

    eventually(lambda: any("api/theirs" in it["text"] for it in clients.cli.json("mail", "api")))
    (sent,) = (each for each in clients.cli.json("mail") if each["text"] == "Hello")
    assert sent["from"] == other.id
