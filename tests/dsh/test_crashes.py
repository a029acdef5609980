"""Real kills, with a slow model."""

import os
import random
import signal
from contextlib import suppress

import pytest

from dsh_switchboard.harness.driver import DshError, eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_mail import mail_of

SIGNALS = (signal.SIGKILL, signal.SIGTERM)

# Freezes the host at one step of delivery when a file says so, for the test to kill it there.
TRAP = """
import fs from "node:fs";
export function apply(ctx, { file }) {
  const at = (step, text) => {
    if (!fs.existsSync(file) || fs.readFileSync(file, "utf8") !== `${step}`) return;
    if (!JSON.stringify(text).includes("trapped")) return;
    fs.writeFileSync(file, "sprung");
    while (fs.existsSync(file)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
  };
  ctx.on("agent/inbox/inserted", ({ message }) => message.source.switchboardId && at("inserted", message));
  ctx.on("agent/inbox/claimed", ({ message }) => message.source.switchboardId && at("claimed", message));
  ctx.on("session/event", (_, { type, data }) => {
    if (type === "user/message" && data.source.switchboardId) at("logged", data);
    if (type === "tool/result" && JSON.stringify(data).includes("batch")) at("collected", data);
  });
}
"""  # noqa: E501


def end(dsh, victim, how):
    os.kill(dsh.pid if victim == "host" else dsh.sidecar_pid(), how)


@pytest.mark.parametrize("victim", ["host", "sidecar"])
def test_a_kill_at_each_step_of_delivery_loses_and_doubles_nothing(new_dsh, model, scratch, victim):
    trap, plugin = scratch / "trap", scratch / "trap.mjs"
    plugin.write_text(TRAP)
    row = {"id": "trap", "name": str(plugin), "config": {"file": str(trap)}}
    dsh = new_dsh(patch=[{"insert": [row]}])
    a, b = dsh.session(), dsh.session()
    for session in (a, b):
        session.prompt("Hello")
    sent = []

    for step in ("inserted", "claimed", "logged", "collected"):
        for how in SIGNALS:
            sent.append(f"trapped {step} {how.name}")
            with model.block(b.id) as slow:
                b.prompt(
                    model.order(ToolCall("mailbox_check")) if step == "collected" else "Work",
                    wait=False,
                )
                slow.wait()
                trap.write_text(step)
                # The row is committed before the host hears of it, so it counts as acknowledged.
                with suppress(DshError, OSError):
                    receipt = a.start_call("session_send", targetSessionId=b.id, text=sent[-1])
                if step != "inserted":
                    assert receipt.result(60)["ok"]
                    slow.release()
                eventually(lambda: trap.read_text() == "sprung")
                end(dsh, victim, how)
                trap.unlink()
            if victim == "host":
                eventually(lambda: not dsh.running)
                dsh.start()
                b.load()
            eventually(lambda: copies(b, sent[-1]))
            eventually(
                lambda: a.call("message_status").get("messages", [{}])[0].get("unread") is False
            )
            b.wait_idle()

    assert [copies(b, text) for text in sent] == [1] * len(sent)


def copies(session, text):
    events = (each for each in session.events() if each["type"] in ("user/message", "tool/result"))
    return sum(text in str(event["data"]) for event in events)


def test_a_backlog_behind_a_slow_model_keeps_its_order_across_exits(spare_dsh, model):
    dsh, chance = spare_dsh, random.Random(1)
    a, b = dsh.session(), dsh.session()
    sent = []
    with model.block(b.id) as slow:
        b.prompt("Work", wait=False)
        slow.wait()
        for how in SIGNALS:
            for victim in ("sidecar", "host"):
                for _ in range(chance.randint(2, 4)):
                    sent.append(str(len(sent)))
                    assert a.call("session_send", targetSessionId=b.id, text=sent[-1])["ok"]
                sidecar = dsh.sidecar_pid()
                end(dsh, victim, how)
                if victim == "host":
                    eventually(lambda: not dsh.running)
                    dsh.start()
                    b.load()
                eventually(lambda sidecar=sidecar: dsh.sidecar_pid() != sidecar)

    eventually(lambda: len(mail_of(b)) >= len(sent))
    b.wait_idle()
    assert mail_of(b) == sent


def test_dsh_starts_without_a_sidecar_says_why_and_gains_the_tools_once_it_can(new_dsh, model):
    dsh = new_dsh(config="[mail]\nloops = 3")
    session = dsh.session()

    session.prompt("Hello")

    assert "mail.loops: unknown key" in dsh.output
    assert "session_send" not in model.requests(session.id)[0].tools
    (dsh.home / "config.toml").unlink()
    eventually(lambda: session.call("session_list").get("ok"))
