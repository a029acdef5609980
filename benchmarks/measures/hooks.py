"""Times the hook that a client runs around each tool call, with a million messages stored."""

import json
import os
import statistics
import subprocess
import time

import anyio
from anyio import to_thread

from benchmarks import stores
from benchmarks.figure import Figure
from dsh_switchboard.admin.clients.configuration import hook_line
from tests.support.mcp_client import connect
from tests.support.world import open_world

RUNS = 30
_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")


def _time_hooks(home, shop):
    about = {"session_id": "one", "cwd": str(shop), "prompt": "Go", "tool_name": "Write"}
    about["tool_input"] = {"file_path": "web/page.html"}
    times = {name: [] for name in _EVENTS}
    for name in _EVENTS * RUNS:
        began = time.perf_counter()
        output = subprocess.check_output(
            hook_line("claude-code", home),
            shell=True,
            input=json.dumps(about | {"hook_event_name": name}).encode(),
            env=os.environ | {"CLAUDE_PID": str(os.getpid())},
        )
        times[name].append((time.perf_counter() - began) * 1000)
        assert b"cannot be reached" not in output
    return {name: statistics.median(each) for name, each in times.items()}


async def _medians(scratch):
    async with open_world(scratch) as world:
        ids = await stores.add_sessions(world, 100)
        owner = await world.session()
        await owner.call("claim_domain", domain="api", paths=["/api/"])
        await world.store.write(stores.add_read_mail, ["peer-timed", *ids], 1_000_000)
    # No variable of a real client is passed on, since one would name that client's own socket.
    environment = {"DSH_SWITCHBOARD_HOME": str(world.home)}
    async with connect(environment, scratch / "shop", "--name", "timed") as peer:
        await peer.call("session_list")
        return await to_thread.run_sync(_time_hooks, world.home, scratch / "shop")


def measure(scratch):
    medians = anyio.run(_medians, scratch)
    each = ", ".join(f"{name} {ms:.0f} ms" for name, ms in medians.items())
    yield Figure("The slowest hook, with a million messages", max(medians.values()), "ms", each, 80)
