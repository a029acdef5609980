"""Halts through real dsh, judged by the requests that reach the model."""

import os
import signal

import pytest

from dsh_switchboard.core.ids import short_id
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import HttpFailure, ToolCall
from tests.dsh.test_mail import mail_of
from tests.support.cli import Cli
from tests.support.halts import QUESTION, Toil, halt, is_parked, notices, stays_quiet


@pytest.fixture
def host(spare_dsh):
    return spare_dsh


def cli_of(dsh):
    return Cli(dsh.environment())


def said_to(model, session, text):
    return [request for request in model.requests(session.id) if text in "\n".join(request.inputs)]


def test_a_prompt_from_before_the_halt_waits_for_the_resume(host, model):
    cli, worker, witness = cli_of(host), host.session(), host.session()
    with model.block(worker.id) as slow:
        worker.prompt("First", wait=False)
        slow.wait()
        worker.prompt("Second", wait=False)
        said = cli.ok("pause", "all", "--halt", "--note", "Good night")

    eventually(lambda: len(worker.events("turn/start")) == 2)
    assert stays_quiet(model, witness)
    assert "1 still finishing a request" in said
    assert notices(worker) == [
        "Held by the halt on everything, set by you (Good night). It goes on after /resume all."
    ]
    cli.ok("resume", "all")
    eventually(lambda: said_to(model, worker, "Second"))
    worker.wait_idle()
    assert [request.inputs for request in model.requests(worker.id)] == [["First"], ["Second"]]


def test_a_newer_prompt_gets_its_turn_and_a_second_halt_stops_that_too(host, model):
    cli, worker, witness = cli_of(host), host.session(), host.session()
    toil = Toil(model, worker)
    worker.prompt("Queued earlier", wait=False)
    halt(cli)
    made = len(model.requests(worker.id))

    assert worker.prompt(QUESTION)[-1]["data"]["reason"]["kind"] == "completed"
    assert stays_quiet(model, witness)
    assert [request.inputs for request in model.requests(worker.id)[made:]] == [[QUESTION]]
    assert [text[:4] for text in notices(worker)] == ["Held", "Held"]

    worker.prompt("Work again", wait=False)
    eventually(lambda: len(model.requests(worker.id)) > made + 3)
    halt(cli)
    assert stays_quiet(model, witness)

    toil.finish()
    cli.ok("resume", "all")
    eventually(lambda: said_to(model, worker, "Queued earlier"))
    assert len(eventually(lambda: said_to(model, worker, "Carry on"))) == 1


def test_a_prompt_gets_its_turn_while_a_retry_is_parked(host, model):
    cli, worker = cli_of(host), host.session()
    model.script(worker.id, lambda r: None if r.inputs[-1] != "Work" else HttpFailure(500))
    with model.block(worker.id) as slow:
        worker.prompt("Work", wait=False)
        slow.wait()
        cli.ok("pause", "all", "--halt")
    eventually(lambda: len(worker.events("llm/retry-started")) == 1)

    worker.prompt(QUESTION)

    assert [request.inputs[-1] for request in model.requests(worker.id)] == ["Work", QUESTION]
    cli.ok("resume", "all")
    eventually(lambda: said_to(model, worker, "Carry on"))


def test_later_tool_calls_and_a_model_call_wait(host, model, bubblewrap):
    cli, worker, witness = cli_of(host), host.session(), host.session()
    calls = [
        ToolCall(
            "bash", command="touch began; until [ -e go ]; do sleep 0.1; done", description="a"
        ),
        ToolCall("bash", command="touch second", description="b"),
        ToolCall("model_call", prompt="Aside", provider="scripted", model="deepseek-flash"),
    ]
    model.script(worker.id, lambda request: None if request.results else calls)
    worker.prompt("Work", wait=False)
    eventually((worker.cwd / "began").exists)

    assert "1 still finishing a tool" in cli.ok("pause", "all", "--halt")
    (worker.cwd / "go").touch()
    eventually(lambda: len(worker.events("tool/call")) == 2)

    assert stays_quiet(model, witness)
    assert not (worker.cwd / "second").exists()
    cli.ok("resume", "all")
    results = model.wait_for(lambda r: r.session_id == worker.id and r.results).results
    assert ((worker.cwd / "second").exists(), results[2]["text"]) == (True, "Done.")
    assert notices(worker)[-1] == "The hold has ended, and this session goes on."


def test_a_model_call_that_is_allowed_during_a_halt_waits(host, model):
    cli, worker, witness = cli_of(host), host.session(), host.session()
    asked = worker.start_call("model_call", prompt="Hi", provider="scripted", model="deepseek-pro")
    dialog = host.approval(worker.id)
    assert "A yes here is for one call" in dialog.request["reason"]
    cli.ok("pause", "all", "--halt")

    dialog.allow()

    eventually(lambda: " 0 running)" in cli.ok("status"))
    assert stays_quiet(model, witness)
    assert not model.requests(lambda request: request.model == "deepseek-pro")
    cli.ok("resume", "all")
    assert asked.result(60)["text"] == "Done."


def test_a_workflow_loses_no_result(host, model, bubblewrap):
    cli, lead, witness = cli_of(host), host.session(), host.session()
    script = """const all = [];
        for (const n of [1, 2, 3, 4]) all.push(await agent("Part " + n));
        return all;"""

    def part(request):
        return next((text[5] for text in request.inputs if text.startswith("Part ")), None)

    model.script(part, lambda request: f"Result {part(request)}")
    with model.block(lambda request: part(request) == "2") as slow:
        done = lead.start_call("workflow", script=script, meta={"name": "w", "description": "d"})
        slow.wait()
        cli.ok("pause", "all", "--halt")
    eventually(lambda: sum(each.get("state") == "halted" for each in cli.json("status")) >= 3)
    eventually(lambda: "Part 3" in str(lead.events()))

    assert stays_quiet(model, witness)
    assert [part(request) for request in model.requests(part)] == ["1", "2"]
    cli.ok("resume", "all")
    assert all(f"Result {n}" in str(done.result(60)) for n in range(1, 5))


def rounds(model, session):
    return len(said_to(model, session, "<goal_round>"))


def test_a_goal_goes_on_also_after_a_prompt(host, model):
    cli, worker, witness = cli_of(host), host.session(), host.session()
    with model.block(worker.id) as slow:
        worker.command("/goal Keep going")
        slow.wait()
        cli.ok("pause", "all", "--halt")
    eventually(lambda: len(worker.events("turn/start")) == 2)
    worker.prompt(QUESTION)

    assert stays_quiet(model, witness)
    assert rounds(model, worker) == 1
    cli.ok("resume", "all")
    eventually(lambda: rounds(model, worker) >= 3)
    worker.command("/goal clear")  # Between two rounds it is not running, and so is not stopped.
    worker.wait_idle()


def test_stop_on_a_parked_turn_is_final(host, model):
    cli, worker, witness = cli_of(host), host.session(), host.session()
    Toil(model, worker)
    halt(cli)

    worker.cancel()
    worker.wait_idle()
    cli.ok("resume", "all")

    assert stays_quiet(model, witness)


def test_slash_pause_takes_titles_and_notes(host, model):
    here, worker = host.session(), host.session(title="Project 后端")
    Toil(model, worker)

    halted = here.command('/pause project 后端 --note "Bob\'s --halt" --halt')

    assert halted["text"].startswith(f"Halted session Project 后端 ({short_id(worker.id)}).")
    assert "(Bob's --halt)" in eventually(lambda: notices(worker))[0]
    resumed = here.command("/resume Project 后端")
    assert resumed["text"] == f"Resumed session Project 后端 ({short_id(worker.id)})."


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_work_goes_on_after_a_restart_with_no_chat_opened(host, model, how):
    cli, (worker, parent, seeker, idle) = cli_of(host), (host.session() for _ in range(4))
    idle.prompt("Hello")
    child = host.open(parent.call("spawn_model_subagent", prompt="Rest")["childId"], parent.id)
    eventually(lambda: any("finished" in text for text in parent.history()))
    parent.wait_idle()
    toil = Toil(model, worker, child)
    seeker.command("/goal Keep going")
    worker.prompt("Queued earlier", wait=False)
    halt(cli)
    cli.ok("send", idle.id, "Held mail")
    model.forget_requests()

    os.kill(host.pid, how)
    eventually(lambda: not host.running)
    host.start()
    assert stays_quiet(model, host.session())
    assert model.requests(lambda request: request.session_id in toil.ids | {seeker.id}) == []
    toil.finish()
    cli.ok("resume", "all")

    eventually(lambda: said_to(model, worker, "Queued earlier") and mail_of(idle) == ["Held mail"])
    eventually(lambda: said_to(model, child, "Carry on") and rounds(model, seeker) >= 2)
    worker.wait_idle()
    told = [sum("Carry on" in text for text in each.history()) for each in (worker, child, idle)]
    assert told == [1, 1, 0]


@pytest.mark.parametrize("sidecar_starts", [True, False])
def test_a_scheduled_prompt_waits_after_a_restart(host, model, sidecar_starts):
    cli, worker = cli_of(host), host.session()
    reminder = ToolCall("schedule_create", prompt="Ring ring", title="Bell", after_seconds=2)
    cli.ok("pause", worker.cwd.name, "--halt")
    worker.prompt(model.order(reminder))
    host.kill()
    if not sidecar_starts:
        (host.home / "config.toml").write_text("broken")

    host.start()

    eventually(lambda: is_parked(worker))
    assert not said_to(model, worker, "Ring ring")
    (host.home / "config.toml").unlink(missing_ok=True)
    cli.ok("resume", worker.cwd.name)
    eventually(lambda: said_to(model, worker, "Ring ring"))
