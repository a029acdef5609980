"""The meter and caps in real dsh, against the scripted provider's own ledger."""

import itertools
import os
import signal
import socket
from collections import Counter

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import BrokenStream, HttpFailure, Reply, ToolCall
from tests.dsh.test_teams import create, heard, is_member
from tests.support.cli import Cli
from tests.support.halts import notices
from tests.support.teams import diligent_member, task

PRICES = '[prices."scripted/deepseek-flash"]\ninput = 1\noutput = 0\n'


def counted(cli):
    keys = ("inputTokens", "outputTokens", "cacheReadTokens")
    rows = cli.json("cost")
    return [sum(row[key] for row in rows) for key in keys]


def billed(model):
    names = ("input_tokens", "output_tokens", "cached_tokens")
    return [sum(getattr(reply, name) for _, reply in model.ledger) for name in names]


def test_cost_equals_the_providers_ledger_through_kills(new_dsh, model):
    dsh = new_dsh(patch=[{"id": "session-title-llm", "disabled": False}])
    cli, captain, attempts = Cli(dsh.environment()), dsh.session(), itertools.count()
    failures = [HttpFailure(500), Reply("", 58_000, 0)]
    model.script(is_member, lambda r: (call := diligent_member(r)) and Reply(call, 700, 30, 5000))
    model.script(
        lambda request: request.inputs == ["Retry"] and request.tools,
        lambda request: failures[n] if (n := next(attempts)) < 2 else None,
    )

    create(captain, "ab", [task("a"), task("b", "t1")])
    eventually(lambda: heard(captain, "All tasks are done"))
    os.kill(dsh.sidecar_pid(), signal.SIGKILL)
    captain.prompt("Retry")
    captain.call("model_call", provider="scripted", model="deepseek-flash", prompt="Hi")
    child = captain.call("spawn_model_subagent", prompt="Look")["childId"]
    model.wait_for(child)
    captain.call("team_delete")
    captain.wait_idle()
    assert captain.command("/compact")["kind"] == "success"
    dsh.api("session/fork", {"request": {"sessionId": captain.id}})
    eventually(lambda: counted(cli) == billed(model))

    sidecar = dsh.sidecar_pid()
    os.kill(sidecar, signal.SIGSTOP)
    captain.prompt("Unsaved")
    os.kill(sidecar, signal.SIGKILL)
    dsh.kill()
    dsh.start()

    eventually(lambda: counted(cli) == billed(model))
    assert billed(model)[0] > 58_000 and captain.events("compaction/summary")
    assert any(not request.tools and "title" in request.text for request, _ in model.ledger)


def test_a_request_with_no_usage_is_estimated(dsh, model):
    session = dsh.session()
    model.script(session.id, lambda request: Reply("word " * 400, reports_usage=False))

    session.prompt("Hello")

    cli = Cli(dsh.environment())
    (row,) = eventually(lambda: [each for each in cli.json("cost") if each["id"] == session.id])
    assert row["estimated"] and row["outputTokens"] == 500 and row["inputTokens"] > 5000


def test_a_request_that_gets_no_reply_is_estimated_unless_it_was_refused_or_never_sent(
    new_dsh, model
):
    with socket.socket() as deaf:  # It has a port, and accepts no connection.
        deaf.bind(("127.0.0.1", 0))
        row = model.provider_row()
        row["config"]["providers"]["other"]["baseURL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        patch = [row, {"id": "llm-retry", "disabled": True}]
        dsh = new_dsh(config='[approval.rules]\nmodel = "allow"', patch=patch)
        names = ("stopped", "hung up", "overloaded", "killed", "refused", "unreachable")
        sessions, cli = {name: dsh.session() for name in names}, Cli(dsh.environment())
        for name, failure in {
            "hung up": BrokenStream(),
            "overloaded": BrokenStream("Overloaded"),
            "refused": HttpFailure(503),
        }.items():
            model.script(sessions[name].id, lambda _, failure=failure: failure)
            sessions[name].prompt("Hello")
        asked = {"provider": "other", "model": "deepseek-flash", "prompt": "Hi"}
        assert "Connection error" in str(sessions["unreachable"].call("model_call", **asked))

    with model.block(sessions["stopped"].id) as block:
        sessions["stopped"].prompt("Hello", wait=False)
        block.wait()
        sessions["stopped"].cancel()
        sessions["stopped"].wait_idle()
    with model.block(sessions["killed"].id) as block:
        sessions["killed"].prompt("Hello", wait=False)
        eventually(lambda: [it for it in dsh.home.glob("charges/*.open") if it.stat().st_size])
        dsh.kill()

    def estimates():
        rows = {row["id"]: row for row in cli.json("cost") if row["estimated"]}
        return {name: rows[it.id]["inputTokens"] for name, it in sessions.items() if it.id in rows}

    found = eventually(lambda: "killed" in (now := estimates()) and now)
    assert list(found) == ["stopped", "hung up", "overloaded", "killed"]
    assert min(found.values()) > 5000
    assert estimates() == found


def test_eight_sessions_in_two_processes_stop_at_the_cap_and_go_on_when_it_is_raised(
    new_dsh, model
):
    first = new_dsh(config=PRICES)
    hosts, cli = (
        [first, new_dsh(first.home, dsh_home=first.home / "other")],
        Cli(first.environment()),
    )
    sessions, steps = [hosts[n % 2].session() for n in range(8)], itertools.count()
    model.script(
        lambda r: True, lambda r: Reply(ToolCall("session_find", query=next(steps)), 100_000)
    )

    def all_held_by(size):
        return all(f"cap of {size} " in "".join(notices(each)[-1:]) for each in sessions)

    cli.ok("cap", "set", "all", "--usd", "2")
    for session in sessions:
        session.prompt("Work", wait=False)
    eventually(lambda: all_held_by("$2.00"))
    sessions[0].prompt("A prompt gets no turn", wait=False)
    assert "switchboard cap set all --usd" in notices(sessions[0])[-1]
    before = eventually(lambda: counted(cli) == billed(model) and len(model.ledger))
    assert 20 <= before <= 28

    hosts[1].kill()
    hosts[1].start()
    assert len(model.ledger) == before
    cli.ok("cap", "set", "all", "--usd", "1000")

    eventually(lambda: len(Counter(r.session_id for r, _ in model.ledger[before:])) == 8)


def test_under_a_cap_in_dollars_a_model_is_held_until_its_price_is_saved(new_dsh, model):
    dsh = new_dsh()
    cli, session = Cli(dsh.environment()), dsh.session()
    session.select_model("mystery")
    cli.ok("cap", "set", session.id, "--usd", "5")
    session.prompt("Hello", wait=False)

    eventually(lambda: "scripted/mystery has no price" in "".join(notices(session)))
    eventually(lambda: "has no price, so a cap" in cli.ok("report"))
    assert model.requests() == []
    config, price = dsh.home / "config.toml", PRICES.replace("deepseek-flash", "mystery")
    config.write_text(price.replace("0", '"free"'))
    eventually(lambda: "(at line 3)" in notices(session)[-1] and "(at line 3)" in dsh.output)
    assert model.requests() == []
    config.write_text(price)

    assert "Hello" in model.wait_for(session.id).text
