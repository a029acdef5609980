"""Real Claude Code and Codex as peers, with no dsh running."""

import sys
import threading
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from dsh_switchboard.harness.chat import HttpFailure, ToolCall
from dsh_switchboard.harness.waiting import eventually
from tests.support.client_model import INPUT_TOKENS, OUTPUT_TOKENS
from tests.support.clients import KINDS
from tests.support.teams import recruit, task

either = pytest.mark.parametrize("client", ["claude-code", "codex"])


def state_of(clients, window):
    return next(row["state"] for row in clients.cli.json("status") if row["id"] == window.id)


@either
def test_each_window_is_its_own_peer_and_is_woken_and_resumed(clients, client):
    first, second = clients.open(client), clients.open(client)
    assert (first.id, second.id) == (f"peer-{client}-shop", f"peer-{client}-shop-2")
    first.call("claim_domain", domain="api", paths=["/api/"])

    assert "belongs to the domain shop:api" in second.use(second.edit("api/theirs")).new_text
    first.use(first.edit("api/mine"))
    assert [each.name for each in (clients.project / "api").iterdir()] == ["mine"]

    first.script = lambda request: "It is 8080." if "Which port?" in request.new_text else None
    asked = second.call("send_to_domain", target="api", message="Which port?", waitSeconds=50)
    assert "It is 8080." in asked["answer"]["text"]
    assert "Which port?" not in first.heard("1 unread message")[0].new_text

    first.wait_idle()
    first.close()
    second.close()
    clients.cli.ok("send", "api", "While you were away")
    third = clients.open(client)
    assert third.id == f"peer-{client}-shop-3"
    third.close()
    first.resume().type("Go on")
    eventually(lambda: first.heard("While you were away"))


def test_hooks_find_their_peer_after_clear_and_a_name_in_use_is_numbered(clients):
    first, second = (clients.open("claude-code", SWITCHBOARD_NAME="Dev") for _ in range(2))
    assert (first.id, second.id) == ("peer-dev", "peer-dev-2")

    first.type("/clear")
    first.wait_idle()
    assert first.call("session_list")["you"] == "peer-dev"
    clients.cli.ok("pause", "dev", "--halt")
    first.type(first.order(first.edit("never")))
    eventually(lambda: "Switchboard holds this session" in first.screen)


def test_codexs_daemon_gives_each_window_a_peer_and_a_closed_one_is_not_woken(clients):
    clients.configure_codex(daemon=True)
    first, second = clients.open("codex"), clients.open("codex")
    assert first.id != second.id
    clients.cli.ok("send", first.id, "For the first")
    eventually(lambda: first.heard("For the first"))
    first.wait_idle()
    first.close()
    made = len(first.requests)

    clients.cli.ok("send", first.id, "For nobody")
    second.call("session_list")
    clients.cli.ok("send", second.id, "For the second")
    eventually(lambda: second.heard("For the second"))

    assert (len(first.requests), second.heard("For the first")) == (made, [])


@either
def test_a_halt_and_a_cap_stop_it_and_it_goes_on_after_each(clients, client):
    window, cli = clients.open(client), clients.cli
    halted, said = threading.Event(), []

    def work(request):
        if "Work" in request.new_text:
            said.append(cli.ok("pause", "all", "--halt"))
            halted.set()
        is_told = "Work" in request.new_text or "Carry on with" in request.new_text
        return window.edit("file") if is_told else None

    window.script = work
    window.type("Work")
    assert halted.wait(60)
    eventually(lambda: " 0 running)" in cli.ok("status"))
    assert ("only disarmed" in said[0]) == (client == "codex") and window.id[5:] in said[0]
    assert bool(window.heard("because of the halt on everything")) == (client == "codex")
    assert not (clients.project / "file").exists()
    cli.ok("resume", "all")
    eventually((clients.project / "file").exists)

    eventually(lambda: state_of(clients, window) == "idle")
    made = len(window.requests)
    (row,) = cli.json("cost", "--by", "session")
    assert (row["inputTokens"], row["outputTokens"]) == (made * INPUT_TOKENS, made * OUTPUT_TOKENS)
    assert row["listPrice"] and "at list prices" in cli.ok("cost")
    cli.ok("cap", "set", "all", "--tokens", "1", "--per", "month")
    cli.ok("send", window.id, "Under the cap")
    window.type("Hello")
    eventually(lambda: "the cap of 1 tokens" in window.screen)
    assert len(window.requests) == made
    cli.ok("cap", "remove", "all")
    eventually(lambda: window.heard("Under the cap"))


def test_a_halted_codex_that_keeps_trying_its_tools_waits_for_the_resume(clients):
    window, file = clients.open("codex"), clients.project / "file"
    clients.cli.ok("pause", "all", "--halt")
    made = len(window.requests)
    window.script = lambda request: None if file.exists() else window.edit("file")

    window.type("Work")

    def is_a_hook_waiting():
        """An ordinary hook ends at once, so one that is seen again and again is waiting."""
        if len(window.requests) < made + 2:
            return False
        with suppress(psutil.Error):
            below = psutil.Process(window.process.pid).children(recursive=True)
            seen.update(each.pid for each in below if "hook" in each.cmdline())
        return max(seen.values(), default=0) > 15

    seen = Counter()
    eventually(is_a_hook_waiting)
    assert len(window.requests) == made + 2 and not file.exists()
    clients.cli.ok("resume", "all")
    eventually(file.exists)


@either
def test_a_long_message_comes_whole_in_small_pages(clients, client):
    window, body = clients.open(client), "".join(f"第{n}行。" for n in range(1500))

    def read_on(request):
        for each in request.receipt.get("messages", ()):
            if "nextOffset" in each:
                return ToolCall("mailbox_check", id=each["id"], offset=each["nextOffset"])
        return None

    window.script = read_on
    clients.cli.ok("send", window.id, body)
    eventually(lambda: window.heard("message end]"))

    pages = [each for each in window.requests if each.receipt.get("messages")]
    assert body in "".join(each.receipt["messages"][0]["text"] for each in pages)
    assert max(len(each.receipt_text.encode()) for each in pages) < 10_000


@pytest.mark.parametrize(("leads", "serves"), [("claude-code", "codex"), ("codex", "claude-code")])
def test_a_team_of_peers_outlasts_an_outage_stalls_and_notifies_with_no_dsh(clients, leads, serves):
    log = clients.home / "notified"
    with (clients.home / "config.toml").open("a") as config:
        # The command is the person's, though a client's server runs it.
        prune = f"{sys.executable} -m dsh_switchboard db prune"
        config.write(f'[notify]\ncommand = "{prune} && cat >> {log}"\n')
    captain, member = clients.open(leads), clients.open(serves)

    # One request fails before the member has read its task, and one afterwards.
    outage = {
        "unread message": HttpFailure(529, "Busy"),
        "Task t1 is yours": HttpFailure(429, "Slow down"),
    }

    def serve(request):
        if words := next((each for each in outage if each in request.new_text), None):
            return outage.pop(words)
        if "The provider failed your last turn" in request.new_text:
            return ToolCall("team_update_task", taskId="t1", status="completed")
        return HttpFailure(400, "No key") if "Task t2 is yours" in request.new_text else None

    member.script = serve
    plan = {"members": [recruit("m", sessionId=member.id)], "tasks": [task("m"), task("m", "t1")]}
    captain.call("team_create", name="T", **plan)

    eventually(lambda: captain.heard("turn ended in error"))
    assert not outage
    assert clients.cli.json("task", "show", "T", "t2")[0]["cause"] == "turn-error"
    clients.cli.ok("task", "cancel", "T", "t2")
    eventually(lambda: log.exists() and "has finished" in log.read_text())


@either
def test_an_interrupted_turn_is_seen_to_end_and_its_request_is_estimated(clients, client):
    window, release = clients.open(client), threading.Event()
    window.script = lambda request: release.wait(60) and None
    window.type("Think")
    eventually(lambda: window.heard("Think") and state_of(clients, window) == "running")

    window.interrupt()

    eventually(lambda: state_of(clients, window) == "idle")
    (row,) = eventually(lambda: [it for it in clients.cli.json("cost") if it["estimated"]])
    assert row["inputTokens"] > 3 * INPUT_TOKENS and row["outputTokens"] == 2 * OUTPUT_TOKENS
    release.set()


def test_claude_code_is_woken_before_its_first_prompt(clients):
    clients.cli.ok("mcp", "install", "claude-code")
    KINDS["claude-code"](clients).open(SWITCHBOARD_NAME="fresh")

    eventually(lambda: clients.cli.run("send", "fresh", "Hello").returncode == 0)

    eventually(lambda: any("1 unread message" in each.new_text for each in clients.model.requests))
