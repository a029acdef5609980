"""The meter and caps in real dsh, against the scripted provider's own ledger."""

import itertools
import os
import signal
from collections import Counter

from dsh_switchboard.entrypoints.demo.scenes.team import diligent_member
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import HttpFailure, Reply, ToolCall
from tests.dsh.test_teams import create, heard, is_member
from tests.support.cli import Cli
from tests.support.halts import notices
from tests.support.teams import task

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


def test_under_a_cap_in_dollars_a_model_with_no_price_is_held(new_dsh, model):
    dsh = new_dsh()
    cli, session = Cli(dsh.environment()), dsh.session()
    session.select_model("mystery")
    cli.ok("cap", "set", session.id, "--usd", "5")
    session.prompt("Hello", wait=False)

    eventually(lambda: "scripted/mystery has no price" in "".join(notices(session)))
    eventually(lambda: "has no price, so a cap" in cli.ok("report"))
    assert model.requests() == []
    (dsh.home / "config.toml").write_text(PRICES.replace("deepseek-flash", "mystery"))
    dsh.restart()

    assert "Hello" in model.wait_for(session.id).text
