"""Notifications, to a command and to a webhook on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dsh_switchboard.admin import caps
from dsh_switchboard.admin.teams import task_controls
from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.settings import NotifySettings
from dsh_switchboard.features.teams.alerts import of_teams
from dsh_switchboard.host.holds import Stopped
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.notifications import alerts, sending
from dsh_switchboard.services.sessions import processes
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


async def told(world, heard, kind, times):
    """Also waits for the store to hear of it, so that a restart or a jump in time is no retry."""
    await world.eventually(lambda: kinds(heard()).count(kind) >= times)
    unsent = alerts.alerts.select().where(
        ~alerts.alerts.c.sent, alerts.alerts.c.key.like(f"{kind} %")
    )
    await world.eventually(lambda: world.store.read(lambda tx: not tx.rows(unsent)))
    assert kinds(heard()).count(kind) == times


async def test_a_team_that_finishes_again_is_news_even_if_nobody_saw_it_reopen(world, team):
    crew, keys = await team("a", [task("a")]), []

    for _ in range(2):
        await crew.finish("a", "failed")
        await crew["a"].end_turn()
        keys += await world.store.read(lambda tx: [each.key for each in of_teams(tx)])
        await task_controls.retry(world.person, "T", "t1", None)

    assert len(set(keys)) == 2 and all(key.startswith("team-finished") for key in keys)


async def test_a_cap_that_is_set_anew_or_lowered_again_is_news(world, heard):
    def put(limit):
        return caps.put(world.person, "all", None, "tokens", limit, "day")

    await put(0)
    await told(world, heard, "cap-reached", 1)
    for node in world.nodes[1:]:
        await node.stop()

    await caps.remove(world.person, "all", None)
    assert await world.store.read(lambda tx: tx.rows(alerts.alerts.select())) == []
    await put(0)
    await told(world, heard, "cap-reached", 2)

    await put(100)
    await world.eventually(lambda: world.store.read(lambda tx: not tx.rows(alerts.alerts.select())))
    await put(0)
    await told(world, heard, "cap-reached", 3)


async def test_a_second_hold_for_the_same_missing_price_is_news(world, heard):
    def hold(tx, session):
        interruptions.forget(tx, list(interruptions.everything(tx)))
        stopped = Stopped(session_id=session.id, unpriced="a/b")
        interruptions.record(tx, peer.id, [stopped], [])

    peer = processes.outside_dsh(world.hub.settings)
    await world.store.write(processes.beat, peer)

    for times in (1, 2):
        await world.store.write(hold, await world.session())
        await told(world, heard, "no-price", times)


async def test_a_process_claims_only_the_endpoints_that_it_has(world, heard):
    other = world.root / "other"
    await world.add_node(notify={})
    await world.add_node(notify={"command": f"cat >> {other}"})

    await caps.put(world.person, "all", None, "tokens", 0, None)

    await world.eventually(lambda: other.exists() and "cap-reached" in other.read_text())
    await told(world, heard, "cap-reached", 1)


def test_an_endpoints_id_holds_nothing_of_its_secret():
    settings = NotifySettings(urls=["json://127.0.0.1/s3cret"], command="true")
    assert len(sending.endpoints_by_id(settings)) == 2 and "s3cret" not in str(
        list(sending.endpoints_by_id(settings))
    )


async def test_retries_outlast_restarts_and_come_to_an_end(world, heard, pass_time, monkeypatch):
    assert sum(alerts.RETRY_SECONDS) >= 24 * 3600
    monkeypatch.setattr(alerts, "RETRY_SECONDS", alerts.RETRY_SECONDS[:3])
    await world.configure(notify={"command": f"cat >> {world.root / 'heard'}; exit 1"})
    await caps.put(world.person, "all", None, "tokens", 0, None)

    for tries in (1, 2, 3):
        await world.eventually(lambda tries=tries: len(heard()) == tries)
        await world.configure()
        await pass_time(6 * MINUTE_MS)

    await told(world, heard, "cap-reached", 4)


def test_doctor_sends_a_test_and_never_shows_a_url(cli, tmp_path):
    bodies = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(500 if "bad" in self.path else 200)
            self.end_headers()
            self.wfile.write(b'{"errcode": 310000}' if "refusing" in self.path else b"")

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        paths = ("good", "bad", "refusing")
        urls = [f"json://127.0.0.1:{server.server_port}/{each}-s3cret" for each in paths]
        (tmp_path / "home").mkdir(exist_ok=True)
        (tmp_path / "home" / "config.toml").write_text(f"[notify]\nurls = {json.dumps(urls)}")
        done = cli.run("doctor", "--notify", NO_PROXY="127.0.0.1")
        server.shutdown()

    assert "URL 1 took a test message" in done.stdout and "URL 2 failed" in done.stdout
    assert "URL 3 failed" in done.stdout and "310000" in done.stdout and done.returncode == 1
    assert b"This is a test" in bodies[0] and "s3cret" not in done.stdout + done.stderr
