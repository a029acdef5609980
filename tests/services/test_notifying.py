"""Notifications, to a command and to a webhook on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dsh_switchboard.admin import caps
from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.services.notifying import alerts
from tests.support.teams import task


@pytest.fixture
async def heard(world, monkeypatch):
    """Two processes run the command. Gives the messages so far."""
    monkeypatch.setattr(alerts, "CALM_SECONDS", 0.02)
    monkeypatch.setattr(alerts, "BURST_MS", 0)
    file = world.root / "heard"
    file.touch()
    await world.add_node()
    await world.configure(notify={"command": f"cat >> {file}"})
    return lambda: [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


def kinds(messages):
    return sorted(event["kind"] for message in messages for event in message["events"])


async def test_a_burst_is_one_message_with_ids_and_no_bodies(world, heard, pass_time, monkeypatch):
    monkeypatch.setattr(alerts, "BURST_MS", MINUTE_MS)
    sender, _ = await world.session(), await world.session(domain="shop:docs")
    await world.as_person("set_domain_state", state="paused", domain="docs")
    asked = [
        await sender.call("send_to_domain", target="docs", message=f"Secret {n}", force=True)
        for n in range(3)
    ]
    await world.eventually(
        lambda: world.store.read(lambda tx: len(tx.rows(alerts.alerts.select())) == 3)
    )

    await pass_time(MINUTE_MS)

    (message,) = await world.eventually(heard)
    assert all(each["approvalId"] in message["text"] for each in asked)
    assert "Secret" not in str(message)


async def test_each_event_is_sent_once(world, heard, team, pass_time):
    crew = await team("a b", [task("a"), task("b")], budgetTokens=100)
    await caps.put(world.person, "all", None, "tokens", 200, None)
    await crew.take("a")
    await crew["a"].end_turn()
    await crew.finish("b")
    await world.eventually(lambda: world.store.read(lambda tx: tx.rows(alerts.alerts.select())))
    assert heard() == []

    await pass_time(6 * MINUTE_MS)
    await world.eventually(lambda: "stall" in kinds(heard()))
    for tokens, kind in ((160, "budget"), (0, "cap-warning"), (40, "cap-reached")):
        world.dsh.holds.spend(crew["a"].id, tokens)
        await world.eventually(lambda kind=kind: kind in kinds(heard()))
    await crew["a"].call("team_update_task", taskId="t1", status="completed")
    await crew.captain.call("team_delete")

    await world.eventually(lambda: "team-finished" in kinds(heard()))
    others = [kind for kind in kinds(heard()) if kind != "approval"]
    assert others == ["budget", "cap-reached", "cap-warning", "stall", "team-finished"]


def test_doctor_sends_a_test_and_never_shows_a_url(cli, tmp_path):
    bodies = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200 if "good" in self.path else 500)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        urls = [f"json://127.0.0.1:{server.server_port}/{each}-s3cret" for each in ("good", "bad")]
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home" / "config.toml").write_text(f"[notify]\nurls = {json.dumps(urls)}")
        done = cli.run("doctor", "--notify", NO_PROXY="127.0.0.1")
        server.shutdown()

    assert "URL 1 took a test message" in done.stdout and "URL 2 failed" in done.stdout
    assert b"This is a test" in bodies[0] and "s3cret" not in done.stdout + done.stderr
