"""Halts and wakes through real dsh, with a process or the store gone wrong."""

import json
import os
import shutil
import signal

import psutil
import pytest

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_authority import PRO, pending
from tests.dsh.test_mail import mail_of
from tests.support.cli import Cli
from tests.support.dsh import freeze_sidecar
from tests.support.halts import Toil, halt, is_parked, stays_quiet


def problems(cli):
    findings = json.loads(cli.run("doctor", "--json").stdout)
    return {each["id"]: each["finding"] for each in findings if each["level"] == "problem"}


def test_a_frozen_sidecar_is_named_and_restarted(new_dsh, model):
    dsh = new_dsh(as_shipped=True)
    cli, worker = Cli(dsh.environment()), dsh.session()
    Toil(model, worker)
    freeze_sidecar(dsh)

    # On a busy machine, dsh would restart the sidecar before these commands had run.
    os.kill(dsh.pid, signal.SIGSTOP)
    try:
        halted, status, found = cli.run("pause", "all", "--halt"), cli.ok("status"), problems(cli)
    finally:
        os.kill(dsh.pid, signal.SIGCONT)

    assert (halted.returncode, halted.stdout) == (1, "")
    assert f"dsh process {dsh.pid} on" in halted.stderr
    assert "not confirmed by dsh process" in status
    assert {"sidecar", "halt"} <= found.keys()
    eventually(lambda: is_parked(worker))
    assert "did not answer for 20 s" in dsh.output
    # A new sidecar parks the sessions before it saves that it has.
    eventually(lambda: not {"sidecar", "halt"} & problems(cli).keys())


def test_a_halt_that_cannot_be_written_stops_its_own_dsh_and_is_saved_later(spare_dsh, model):
    dsh = spare_dsh
    cli, worker, here = Cli(dsh.environment()), dsh.session(), dsh.session()
    Toil(model, worker)
    sidecar = psutil.Process(dsh.sidecar_pid())
    usual = sidecar.rlimit(psutil.RLIMIT_FSIZE)
    sidecar.rlimit(psutil.RLIMIT_FSIZE, (1, usual[1]))  # Each write fails, as on a full disk.

    halted = here.command("/pause all --halt")

    assert (halted["kind"], "not saved" in halted["text"]) == ("error", True)
    assert "cannot be written" in halted["text"]
    eventually(lambda: is_parked(worker) and stays_quiet(model, here))
    assert [each for each in cli.json("status") if each["kind"] == "pause"] == []
    sidecar.kill()
    eventually(lambda: [each for each in cli.json("status") if each.get("confirmed")])
    assert stays_quiet(model, here)


def test_a_wake_sent_just_after_a_kill_is_carried_out(spare_dsh, model):
    dsh = spare_dsh
    sender, target = dsh.session(), dsh.session()
    for session in (sender, target):
        session.prompt("Hello")
    dsh.kill()
    dsh.start()

    sent = sender.call("session_send", targetSessionId=target.id, text="Now", wake=True)

    assert sent["delivered"] == "woken"
    eventually(lambda: mail_of(target) == ["Now"])


def test_a_wake_and_an_answer_given_while_dsh_is_down_are_carried_out_at_its_start(
    spare_dsh, model
):
    dsh = spare_dsh
    cli, asker, target = Cli(dsh.environment()), dsh.session(), dsh.session()
    target.prompt("Hello")
    asker.start_call("set_model", **PRO)
    (request,) = eventually(lambda: pending(dsh, asker.id))
    dsh.kill()

    cli.ok("approve", request)
    assert "The wake is kept" in cli.ok("send", target.id, "Later", "--wake")
    dsh.start()

    model.wait_for(lambda r: r.session_id == target.id and "Later" in r.new_text)
    model.wait_for(lambda r: r.session_id == asker.id and "Repeat the same" in r.new_text)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_nothing_is_acknowledged_into_a_store_that_has_lost_its_file(new_dsh, model, fate):
    dsh = new_dsh()
    cli, a, b = Cli(dsh.environment()), dsh.session(), dsh.session()
    backup = cli.ok("db", "backup").strip()
    Toil(model, b)
    for file in dsh.home.glob("switchboard.db*"):
        file.unlink()
    if fate == "replaced":
        shutil.copy(backup, dsh.home / "switchboard.db")

    sent = a.call("session_send", targetSessionId=b.id, text="Lost?")

    assert (sent["ok"], f"was {fate}" in sent["error"]) == (False, True)
    assert f"process {dsh.pid} has open, was {fate}" in cli.run("pause", "all", "--halt").stderr
    assert f"was {fate}" in problems(cli)["store"]
    assert "in this dsh only" in a.command("/pause all --halt")["text"]
    eventually(lambda: is_parked(b))
    dsh.close()
    assert ("is missing" in problems(cli).get("store", "")) == (fate == "deleted")


def test_a_lost_workflows_agent_stays_down_and_its_lead_carries_on(new_dsh, model, bubblewrap):
    dsh = new_dsh()
    cli, lead = Cli(dsh.environment()), dsh.session()

    def is_agent(request):
        return request.session_id != lead.id and "Part 1" in request.text

    model.script(is_agent, lambda _: ToolCall("session_list"))
    lead.start_call(
        "workflow", script='await agent("Part 1")', meta={"name": "w", "description": "d"}
    )
    model.wait_for(is_agent)
    halt(cli)  # The lead only waits for its agent, so it does not count as running.
    made = len(model.requests(is_agent))

    dsh.restart()
    cli.ok("resume", "all")

    model.wait_for(lambda request: request.session_id == lead.id and "Carry on" in request.new_text)
    lead.wait_idle()
    assert (cli.json("mail", "--unread"), len(model.requests(is_agent))) == ([], made)


def test_a_backup_copied_over_the_store_lifts_no_halt(new_dsh, model):
    dsh = new_dsh()
    cli, worker, witness = Cli(dsh.environment()), dsh.session(), dsh.session()
    backup = dsh.home / "earlier.db"
    cli.ok("db", "backup", backup)
    cli.ok("pause", "all", "--halt")
    dsh.close()
    cli.ok("status")  # As the last to close the store, it writes the log back into the file.
    dsh.start()

    shutil.copyfile(backup, dsh.home / "switchboard.db")

    refused = witness.call("session_send", targetSessionId=worker.id, text="x")
    assert "overwritten" in refused["error"]
    assert (dsh.home / "halts.json").exists()


def test_a_revoked_grant_stops_a_model_call_that_waits_out_a_halt(spare_dsh, model):
    dsh = spare_dsh
    cli, session = Cli(dsh.environment()), dsh.session(title="Asker")
    asked = session.start_call("model_call", provider="scripted", model="deepseek-pro", prompt="x")
    (request,) = eventually(lambda: cli.json("approvals"))
    assert "Halted session Asker (" in cli.ok("pause", "Asker", "--halt")
    cli.ok("approve", request["id"])

    cli.ok("revoke", request["id"])

    assert asked.result(60)["reason"] == "denied"
    assert "Still halted, each until its own resume: session Asker" in cli.ok("resume", "all")
    cli.ok("resume", "Asker")
    session.wait_idle()
    assert model.requests(lambda request: request.model == "deepseek-pro") == []
