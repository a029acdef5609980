"""Attaching the real clients, and what happens when Switchboard is broken."""

import json
import os
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from dsh_switchboard.admin.clients import configuration, installing
from dsh_switchboard.admin.clients.configuration import hook_line
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.places import peer_copies_directory
from dsh_switchboard.harness.chat import ToolCall
from dsh_switchboard.harness.waiting import eventually
from tests.support.cli import Cli, user_home
from tests.support.clients import KINDS

either = pytest.mark.parametrize("client", KINDS)


def findings(clients, client):
    rows = json.loads(clients.cli.run("doctor", "--json").stdout)
    return " ".join(row["finding"] for row in rows if row["id"] == client)


@either
def test_install_keeps_other_settings_can_be_repeated_and_is_undone(clients, client):
    settings = clients.codex_config
    if client == "claude-code":
        (clients.user / ".claude").mkdir()
        settings = clients.user / ".claude" / "settings.json"
        settings.write_text(
            '{"permissions": {"allow": ["Bash(ls)"], "additionalDirectories": ["/no/folder"]},'
            ' "env": {"词": "好"}}'
        )
    else:
        own = 'sandbox_workspace_write.writable_roots = ["/no/folder"]  # Mine\ncheck_for'
        settings.write_text(settings.read_text().replace("check_for", own))
    before = settings.read_text()
    settings.chmod(0o600)

    assert "still asks" in clients.cli.ok("mcp", "install", client)
    once = settings.read_text()
    assert '"/no/folder"' in once and str(peer_copies_directory()) in once
    assert settings.stat().st_mode & 0o777 == 0o600
    clients.cli.ok("mcp", "install", client.upper())
    assert sorted(settings.read_text().replace(",", "").split()) == sorted(
        once.replace(",", "").split()
    )
    assert ("trust the hooks" if client == "codex" else "has the plugin") in findings(
        clients, client
    )
    assert clients.run_once(client, ToolCall("session_list")).receipt["ok"]
    clients.cli.ok("mcp", "uninstall", client)

    after = settings.read_text()
    assert "switchboard" not in after.lower()
    assert (
        before in after
        if client == "codex"
        else json.loads(before).items() <= json.loads(after).items()
    )
    assert "not installed" in clients.cli.ok("mcp", "uninstall", client)


def set_up_by_hand(clients, client):
    printed = clients.cli.ok("mcp", "setup", client, "--name", "printed").partition("# Then")[0]
    for name, _, text in (each.partition("\n") for each in printed.split("# Merge into ")[1:]):
        path = clients.project / name.replace("~", str(clients.user))
        path.parent.mkdir(exist_ok=True)
        path.write_text(text + (path.read_text() if path.exists() else ""))


def test_codex_waits_for_a_server_that_is_slow_to_start(clients):
    set_up_by_hand(clients, "codex")
    slow, settings = clients.user / "slow-python", clients.project / ".codex" / "config.toml"
    slow.write_text(
        '#!/bin/sh\nif mkdir "$0.begun"; then sleep 11; else sleep 5; fi\n'
        f'exec {shlex.quote(sys.executable)} "$@"\n'
    )
    slow.chmod(0o755)
    settings.write_text(settings.read_text().replace(sys.executable, str(slow)))

    assert KINDS["codex"](clients).open().call("session_list")["ok"]
    assert slow.with_suffix(".begun").exists()


def test_installing_again_replaces_our_own_wait_for_the_server(clients):
    comment = "# Lets Switchboard start. `mcp uninstall` removes it."
    ours = f"mcp_optional_startup_grace_ms = 15000  {comment}"
    clients.codex_config.write_text(f"{ours}\n{clients.codex_config.read_text()}")

    clients.cli.ok("mcp", "install", "codex")

    settings = clients.codex_config.read_text()
    assert configuration.CODEX_GRACE in settings and ours not in settings


@either
def test_what_setup_prints_works_headless(clients, client):
    set_up_by_hand(clients, client)

    assert clients.run_once(client, ToolCall("session_list")).receipt["you"] == "peer-printed"
    file = peer_copies_directory() / f"printed-{client}"
    clients.run_once(client, KINDS[client](clients).edit(file))
    assert file.exists()


@either
def test_a_store_that_cannot_be_read_is_named_and_locks_nobody_out(clients, client):
    clients.cli.ok("mcp", "install", client)
    (clients.home / "switchboard.db").write_text("Not a database" * 100)
    window = KINDS[client](clients).open()

    window.use(window.edit("file"))

    assert (clients.project / "file").exists()
    eventually(lambda: "Switchboard cannot be reached" in window.screen)


@either
def test_a_hook_with_wrong_arguments_is_named_blocks_nothing_and_is_replaced(clients, client):
    clients.cli.ok("mcp", "install", client)
    for path in (*clients.home.rglob("hooks.json"), *clients.user.rglob("hooks.json")):
        right, wrong = f"{client} --home {clients.home}", f"{clients.home} {client}"
        path.write_text(path.read_text().replace(right, wrong))
    window = KINDS[client](clients).open()

    peer = window.call("session_list")["you"]
    window.use(window.edit("file"))

    assert (clients.project / "file").exists()
    eventually(lambda: "hook has a wrong command line" in window.screen)
    assert any("hook has a wrong command line" in each.new_text for each in window.requests)
    assert "MCP clients are not stopped" in clients.cli.ok("pause", peer, "--halt")
    assert "damaged or old" in findings(clients, client)
    clients.cli.ok("mcp", "install", client)
    assert "damaged or old" not in findings(clients, client)


@either
def test_doctor_finds_a_projects_hook_with_wrong_arguments(tmp_path, client):
    files = configuration.files_for(client, None, tmp_path, tmp_path)
    ((name, text),) = [each for each in files.items() if "mcp hook" in each[1]]
    (tmp_path / name).parent.mkdir()
    cli = Cli(os.environ | {"DSH_SWITCHBOARD_HOME": str(tmp_path / "home")} | user_home(tmp_path))

    def fixes(hooks):
        (tmp_path / name).write_text(hooks)
        rows = json.loads(cli.run("doctor", "--json", cwd=tmp_path).stdout)
        return [row["fix"] for row in rows if row["id"] == client]

    assert fixes(text) == []
    (fix,) = fixes(text.replace(f"{client} --home {tmp_path}", f"{tmp_path} peer-web", 1))
    assert f"switchboard mcp setup {client}" in fix


@either
def test_a_switchboard_that_has_moved_does_not_stop_the_client(clients, client):
    clients.cli.ok("mcp", "install", client)
    for root in (clients.home, clients.user):
        for path in (*root.rglob(".mcp.json"), *root.rglob("hooks.json")):
            path.write_text(path.read_text().replace(sys.executable, "/moved/python"))
    window = KINDS[client](clients).open()

    window.use(window.edit("file"))

    assert (clients.project / "file").exists()
    assert "points to another Switchboard" in findings(clients, client)


def test_settings_that_defeat_the_plugin_are_named(clients):
    with clients.codex_config.open("a") as config:
        config.write('[mcp_servers.switchboard]\ncommand = "/old/switchboard"\n')

    assert "takes the plugin's place" in clients.cli.ok("mcp", "install", "codex")
    assert "takes the plugin's place" in findings(clients, "codex")


@pytest.mark.parametrize(
    ("client", "losses"), [("claude-code", ("store", "server")), ("codex", ("server", "store"))]
)
def test_a_halt_binds_a_window_that_loses_its_server_and_the_store(clients, client, losses):
    window, store = clients.open(client), clients.home / "switchboard.db"
    (server,) = (clients.home / "peers" / "servers").iterdir()
    clients.cli.ok("pause", window.id, "--halt")
    eventually(lambda: list(clients.home.glob("peers/holds/*.json")))
    window.script = lambda request: window.edit("file") if "Work" in request.new_text else None

    def refusals():
        words = "End your turn. You are told"
        return len(window.heard(words)) if client == "codex" else window.screen.count(words)

    for loss in losses:
        if loss == "server":
            psutil.Process(int(server.stem)).kill()
        else:
            for each in clients.home.glob("switchboard.db*"):
                each.unlink()
        before = refusals()
        window.type("Work")
        eventually(lambda before=before: refusals() > before)
        window.wait_idle()

        assert not (clients.project / "file").exists()
    assert not store.exists()


def test_settings_that_cannot_be_read_are_left_alone(clients):
    clients.codex_config.write_text("broken = ")

    assert "left alone" in clients.cli.run("mcp", "install", "codex").stderr
    assert clients.codex_config.read_text() == "broken = "


def test_a_failure_of_the_clients_own_command_is_reported(tmp_path, monkeypatch):
    (tmp_path / "claude").write_text("#!/bin/sh\necho Too old >&2; exit 1")
    (tmp_path / "claude").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))

    with pytest.raises(Refusal, match="Too old") as refused:
        installing.install("claude-code", tmp_path)

    assert refused.value.reason == "client-failed"


def test_the_hooks_line_for_windows_survives_git_bash(monkeypatch):
    monkeypatch.setattr(sys, "executable", r"C:\Program Files\Python\python.exe")

    words = shlex.split(hook_line("codex", Path(r"C:\Users\张三\.dsh-switchboard"), "win32"))

    assert (words[0], words[-1]) == (
        "C:/Program Files/Python/python.exe",
        "C:/Users/张三/.dsh-switchboard",
    )
