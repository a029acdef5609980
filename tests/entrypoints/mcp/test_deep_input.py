"""A client's model may nest a tool's input deeper than Python's own parser goes."""

import json
import os
from functools import partial

import pytest
from anyio import to_thread

from dsh_switchboard.services.peers import transcripts
from tests.support.mcp_client import connect


def with_deep_input(value, depth):
    return json.dumps(value).replace('"DEEP"', "[" * depth + "]" * depth)


@pytest.mark.parametrize("depth", [1500, 200_000])
def test_the_request_is_still_counted(tmp_path, depth):
    message = {"id": "m", "model": "x", "usage": {"input_tokens": 7}, "content": "DEEP"}
    line = {"type": "assistant", "timestamp": "2026-01-01T00:00:00Z", "message": message}
    (tmp_path / "log").write_text(with_deep_input(line, depth) + "\n")

    (request,), position = transcripts.read(tmp_path / "log", 0)

    assert (request.tokens.input, position) == (7, (tmp_path / "log").stat().st_size)


async def test_an_owned_file_is_still_guarded(world, cli):
    owner = await world.session()
    await owner.call("claim_domain", domain="api", paths=["/api/"])
    event = {"hook_event_name": "PreToolUse", "session_id": "one", "tool_name": "Write"}
    event |= {"cwd": owner.state.cwd, "tool_input": {"file_path": "api/a.py", "more": "DEEP"}}
    line = ("mcp", "hook", "claude-code", "--home", world.home)
    hook = partial(cli.ok, *line, CLAUDE_PID=str(os.getpid()))

    # With none of a real client's variables, which would name that client's own socket.
    store = {key: value for key, value in cli.environment.items() if key.startswith("DSH_")}
    async with connect(store, owner.state.cwd) as peer:
        await peer.call("session_list")
        for depth in (500, 1500, 200_000):
            answer = await to_thread.run_sync(partial(hook, input=with_deep_input(event, depth)))

            assert json.loads(answer)["hookSpecificOutput"]["permissionDecision"] == "deny"
