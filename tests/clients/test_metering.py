"""What real Claude Code's requests cost, and which of its prompts are the person's."""

import json
import socket
import threading

import pytest

from dsh_switchboard.harness.chat import HttpFailure, ToolCall
from dsh_switchboard.harness.waiting import eventually
from tests.support.client_model import Answer


def test_claude_codes_dollars_are_its_own_and_what_it_does_not_record_is_estimated(clients):
    (clients.home / "config.toml").write_text("")
    window, hang = clients.open("claude-code"), threading.Event()

    def turn(prompt, answer):
        window.script = lambda _: answer
        window.type(prompt)
        window.wait_idle()

    def spent():
        rows = clients.cli.json("cost", "--by", "model")
        return {row["id"].removeprefix("claude-code/"): row for row in rows}

    advice = {"type": "advisor_message", "model": "claude-opus-4-7", "output_tokens": 700}
    usage = {
        "speed": "fast",
        "cache_creation_input_tokens": 100_000,
        "cache_creation": {
            "ephemeral_1h_input_tokens": 90_000,
            "ephemeral_5m_input_tokens": 10_000,
        },
        "server_tool_use": {"web_search_requests": 2},
        "iterations": [{"type": "message", "input_tokens": 100}, advice | {"input_tokens": 7000}],
    }
    turn("Refused", HttpFailure(429))
    turn("Dear", Answer(usage=usage))
    turn("At home", Answer(usage={"inference_geo": "us"}))
    own = json.loads(window.output[-1])["total_cost_usd"]
    eventually(lambda: spent()["claude-opus-5-6"]["inputTokens"] == 300)
    assert sum(row["usd"] for row in spent().values()) == pytest.approx(own)
    assert [id_ for id_, row in spent().items() if row["estimated"]] == ["claude-opus-5-6-fast"]

    turn("/compact", f"<summary>{window.word} {'word ' * 800}</summary>")
    compacted = eventually(lambda: (it := spent()["claude-opus-5-6"])["outputTokens"] > 1000 and it)
    assert compacted["estimated"] and compacted["inputTokens"] > 300

    hang.set()
    turn("Cut off", Answer(hangs_until=hang))
    eventually(lambda: spent()["claude-opus-5-6"]["inputTokens"] > compacted["inputTokens"])


def test_only_a_prompt_that_the_person_typed_resets_the_loop_breaker(clients):
    with (clients.home / "config.toml").open("a") as config:
        config.write("mail.loop_round_trips = 1\n")
    a, b = clients.open("claude-code"), clients.open("claude-code")
    wait = "until test -e go; do sleep 0.1; done"
    a.use(ToolCall("Bash", command=wait, run_in_background=True))
    inbox = "echo $CLAUDE_CODE_MESSAGING_SOCKET $CLAUDE_CODE_MESSAGING_TOKEN"
    address, token = a.use(a.shell(inbox)).new_text.split()[:2]

    def thanks(other):
        def script(request):
            if request.receipt.get("messages") or "Unprompted" in request.new_text:
                return ToolCall("session_send", targetSessionId=other.id, text="Thanks")
            return None

        return script

    def held():
        return [it for it in clients.cli.json("mail") if "loop breaker" in str(it["waitingFor"])]

    a.script, b.script = thanks(b), thanks(a)
    clients.cli.ok("send", a.id, "Begin")
    (first,) = eventually(held)

    (clients.project / "go").touch()
    eventually(lambda: a.heard("<task-notification>"))
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(address)
        message = {"type": "user", "message": {"role": "user", "content": "Unprompted"}}
        for line in ({"type": "auth", "token": token}, message):
            link.sendall(json.dumps(line).encode() + b"\n")
    eventually(lambda: len(held()) == 2)
    assert first["id"] in [each["id"] for each in held()]

    a.script = b.script = lambda request: None
    a.type("Go on")
    eventually(lambda: not held())


def test_a_turn_that_a_capped_peers_mail_starts_stops_with_that_cap(clients):
    worker, capped, cli = clients.open("claude-code"), clients.open("claude-code"), clients.cli
    cli.ok("cap", "set", capped.id, "--tokens", "5000")

    def work(request):
        is_working = "Work" in request.receipt_text or "sessions" in request.receipt
        return Answer(ToolCall("session_list"), {"input_tokens": 3000}) if is_working else None

    worker.script = work
    capped.type(capped.order(ToolCall("session_send", targetSessionId=worker.id, text="Work")))

    eventually(lambda: "because of the cap of 5,000 tokens" in worker.screen)
    worker.wait_idle()
    worker.script = lambda request: None
    assert worker.call("session_list")["ok"]
