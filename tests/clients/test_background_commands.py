"""A halt cannot suspend what Claude Code or Codex runs, so its receipt names that."""

import json

import pytest

from dsh_switchboard.harness.chat import ToolCall
from dsh_switchboard.harness.waiting import eventually

LINE = "touch begun; sleep 612"
IN_BACKGROUND = {
    "claude-code": ToolCall("Bash", command=LINE, run_in_background=True),
    "codex": ToolCall(
        "exec",
        script=f"await tools.exec_command({json.dumps({'cmd': LINE, 'yield_time_ms': 250})})",
    ),
}


@pytest.mark.parametrize("client", IN_BACKGROUND)
def test_the_receipt_names_a_clients_background_command(clients, client):
    window = clients.open(client)
    assert "runs on" not in clients.cli.ok("pause", "all", "--halt")
    clients.cli.ok("resume", "all")
    window.use(IN_BACKGROUND[client])
    eventually((clients.project / "begun").exists)

    said = clients.cli.ok("pause", "all", "--halt")

    (named,) = [line for line in said.splitlines() if "runs on" in line]
    assert named.endswith(LINE) and window.id[5:] in named
