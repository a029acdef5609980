"""Measures what Switchboard costs just by running: tokens, memory, idle CPU and start-up time."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.figure import Figure, resident_mb
from dsh_switchboard import app
from dsh_switchboard.harness.driver import Dsh
from dsh_switchboard.harness.model import ScriptedModel

STARTS = 7
IDLE_SECONDS = 30
OURS = {"switchboard_tool", *(tool.name for feature in app.FEATURES for tool in feature.tools)}


def schemas(request):
    """Return the size in bytes of Switchboard's tools in a model request, and their number."""
    ours = [tool for tool in request.body["tools"] if tool["function"]["name"] in OURS]
    return len(json.dumps(ours, separators=(",", ":"), ensure_ascii=False).encode()), len(ours)


def _processor_seconds(pid):
    """Return the CPU time that a process has used, in user and system mode together."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def _in_use(model, scratch):
    with Dsh(model, scratch / "home") as dsh:
        me = dsh.session()
        other = dsh.session()
        team = me.call(
            "team_create", name="T", members=[{"memberId": "a", "role": "r", "prompt": "p"}]
        )
        size, count = schemas(model.wait_for(me.id))
        yield Figure("Tool schemas in a request", size, "B", f"{count} tools", at_most=26_000)
        yield Figure("The same for each tool", size / count, "B", at_most=480)
        size, count = schemas(model.wait_for(team["team"]["members"][0]["sessionId"]))
        yield Figure(
            "Tool schemas in a member's request", size, "B", f"{count} tools", at_most=12_000
        )

        for n in range(20):
            me.call("session_send", targetSessionId=other.id, text=str(n))
        assert dsh.request("GET", "/api/switchboard").status == 200
        time.sleep(2)
        sidecar = dsh.sidecar_pid()
        before = _processor_seconds(sidecar)
        time.sleep(IDLE_SECONDS)
        idle = (_processor_seconds(sidecar) - before) / IDLE_SECONDS * 100
        yield Figure(
            "Sidecar's memory",
            resident_mb(sidecar),
            "MB",
            f"dsh: {resident_mb(dsh.pid):.0f} MB",
            at_most=115,
        )
        yield Figure("Sidecar when idle, with a team", idle, "% of a core", at_most=1)


def _lean(model, scratch):
    home = scratch / "lean"
    home.mkdir()
    (home / "config.toml").write_text('tools.profile = "lean"')
    with Dsh(model, home) as dsh:
        me = dsh.session()
        me.prompt("Hello")
        size, count = schemas(model.wait_for(me.id))
    return Figure("Tool schemas with the lean profile", size, "B", f"{count} tools", at_most=6_999)


def _start_up(model, scratch):
    def start(patch):
        dsh = Dsh(model, scratch / "home", patch=patch)
        try:
            return _seconds(dsh.start)
        finally:
            dsh.close()

    pairs = [(start([]), start([{"id": "switchboard", "disabled": True}])) for _ in range(STARTS)]
    with_us, without = map(statistics.median, zip(*pairs, strict=True))
    return Figure(
        "Added to dsh's start", with_us - without, "s", f"dsh alone: {without:.1f} s", at_most=0.7
    )


def _command(*arguments):
    command = [Path(sys.executable).with_name("switchboard"), *arguments]

    def run():
        assert subprocess.run(command, capture_output=True, check=True).stdout

    return statistics.median(_seconds(run) for _ in range(15))


def measure(scratch):
    with ScriptedModel() as model:
        yield from _in_use(model, scratch)
        yield _lean(model, scratch)
        yield _start_up(model, scratch)
    yield Figure("`switchboard --help`", _command("--help"), "s", at_most=0.25)
