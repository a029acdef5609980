"""`switchboard web`, run as a user runs it."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

import dsh_switchboard
from dsh_switchboard.core import launcher
from dsh_switchboard.harness.driver import eventually, offline_environment
from tests.support.cli import Cli, user_home
from tests.support.dsh import WebCommand, is_alive

AWKWARD = """it's a "目录" #1 100%"""


def test_web_takes_dshs_options_in_any_order_and_leaves_nothing_after_ctrl_c(model, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with WebCommand(model, tmp_path / AWKWARD, port=port) as host:
        assert host.url.startswith(f"http://127.0.0.1:{port}/?token=")
        assert host.session().call("session_list")["ok"]
        sidecar = host.sidecar_pid()

        for pid in (sidecar, host.pid):  # A terminal signals the whole foreground group.
            os.kill(pid, signal.SIGINT)

        eventually(lambda: not host.running and not is_alive(sidecar))
    assert "did not activate" not in host.output
    assert "Traceback" not in host.output


def test_package_may_lie_under_an_awkward_path(new_dsh, monkeypatch, tmp_path):
    shim = shutil.copytree(Path(dsh_switchboard.__file__).parent / "shim", tmp_path / AWKWARD)
    monkeypatch.setattr(launcher, "SHIM", shim)

    host = new_dsh(as_shipped=True)

    assert host.session().call("session_list")["ok"]
    assert "did not activate" not in host.output


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (None, {"maxActiveSubagents": 64}),
        ("[]", {"maxActiveSubagents": 64}),
        ("\ufeff- id: subagent\r\n  config: {maxDepth: 3}\r\n", {"maxDepth": 3}),
    ],
)
def test_team_gets_room_unless_the_user_configured_subagents(tmp_path, settings, expected):
    dsh_home = tmp_path / "dsh"
    if settings:
        launcher.write_file(dsh_home / "profiles/web/cordis.patch.yml", settings)

    command = launcher.web_command(tmp_path, dsh_home, [], ["--dump-config"])
    dump = subprocess.check_output(command, env=offline_environment(dsh_home))

    (row,) = [row for row in yaml.load(dump, yaml.BaseLoader) if row["id"] == "subagent"]
    assert row["config"] == {key: str(value) for key, value in expected.items()}


def test_web_keeps_to_its_own_dsh_home(tmp_path):
    Cli(os.environ).ok("web", "--dump-config", **user_home(tmp_path))

    assert (tmp_path / ".dsh-switchboard/dsh/profiles/web/package.json").exists()
    assert not (tmp_path / ".dsh").exists()


@pytest.mark.parametrize(
    ("file", "complaint"),
    [("config.toml", "colour: unknown key"), ("switchboard.db", "not a database")],
)
def test_web_names_a_bad_file_and_does_not_start_dsh(tmp_path, file, complaint):
    (tmp_path / file).write_text("colour = true")

    result = Cli(os.environ).run("web", "--dump-config", DSH_SWITCHBOARD_HOME=str(tmp_path))

    assert result.returncode == 1
    assert complaint in result.stderr
    assert file in result.stderr
    assert (tmp_path / file).read_text() == "colour = true"
    assert not (tmp_path / "dsh").exists()
