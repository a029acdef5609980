"""`switchboard install` and `uninstall`, on a dsh home that a user already has."""

import json
import os
import subprocess

import pytest

from dsh_switchboard.core import launcher
from dsh_switchboard.harness.driver import Dsh, offline_environment
from tests.support.cli import Cli, user_home

MANIFEST = {
    "name": "我的配置",
    "dependencies": {},
    "dsh": {"profile": {"bundles": ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app"]}},
}
SETTINGS = """# Mine.
- {id: agent-default-model, config: {provider: scripted, model: qwen-flash}}
"""


class OwnDsh(Dsh):
    """Plain `dsh web`, without the launcher's overlay."""

    def command(self, patch):
        return [launcher.dsh_executable(), "web", "--patch", patch, "--no-open", "--port", "0"]

    def environment(self):
        return offline_environment(self.dsh_home)


@pytest.fixture
def profile(tmp_path):
    directory = tmp_path / ".dsh/profiles/web"
    launcher.write_json(directory / "package.json", MANIFEST)
    launcher.write_file(directory / "cordis.patch.yml", SETTINGS)
    return directory


@pytest.fixture
def switchboard(tmp_path):
    return Cli(os.environ | user_home(tmp_path)).run


def files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_own_dsh_gains_the_tools_and_loses_them_again(model, switchboard, profile, tmp_path):
    home = tmp_path / ".dsh-switchboard"
    assert switchboard("install").returncode == 0

    with OwnDsh(model, home, tmp_path / ".dsh") as host:
        assert host.session().call("session_list")["ok"]
    assert model.requests()[0].model == "qwen-flash"
    data = files(home)
    assert home / "switchboard.db" in data

    assert switchboard("uninstall").returncode == 0

    assert files(home) == data
    command = [launcher.dsh_executable(), "web", "--dump-config"]
    rows = subprocess.check_output(command, env=offline_environment(tmp_path / ".dsh"), text=True)
    assert "id: switchboard" not in rows


def test_launcher_on_a_home_with_the_bundle_runs_one_sidecar(
    new_dsh, switchboard, profile, tmp_path
):
    switchboard("install")

    host = new_dsh(as_shipped=True, dsh_home=tmp_path / ".dsh")

    assert host.session().call("session_list")["ok"]
    assert (host.home / "switchboard.db").exists()
    assert not (tmp_path / ".dsh-switchboard/switchboard.db").exists()


def test_both_commands_are_idempotent_and_restore_the_profile(switchboard, profile):
    before = files(profile)

    assert "Added to the web profile" in switchboard("install").stdout
    installed = files(profile)
    assert "Up to date" in switchboard("install").stdout
    assert files(profile) == installed

    assert "Removed from the web profile" in switchboard("uninstall").stdout
    assert "Not installed" in switchboard("uninstall").stdout
    assert files(profile) == before


def test_shipped_profiles_are_created_and_uninstall_finds_them_all(switchboard, tmp_path):
    assert switchboard("install", "--profile", "sdk", "--profile", "headless").returncode == 0

    removed = switchboard("uninstall").stdout

    assert "Removed from the headless" in removed
    assert "Removed from the sdk" in removed
    assert not list(tmp_path.glob(".dsh/profiles/*/node_modules/*"))


def test_the_desktop_profile_is_included_once_the_app_has_made_it(switchboard, profile):
    assert "Open the desktop app" in switchboard("install", "--profile", "desktop").stderr
    desktop = profile.with_name("desktop")
    launcher.write_json(desktop / "package.json", MANIFEST)

    added = switchboard("install").stdout

    assert ("Added to the web" in added, "Added to the desktop" in added) == (True, True)
    assert files(desktop / "node_modules")


def test_manifest_with_a_byte_order_mark_and_crlf_is_read(switchboard, profile):
    text = "\ufeff" + json.dumps(MANIFEST, indent=4, ensure_ascii=False).replace("\n", "\r\n")
    (profile / "package.json").write_bytes(text.encode())

    switchboard("install")

    manifest = json.loads((profile / "package.json").read_text(encoding="utf-8"))
    assert manifest["name"] == "我的配置"
    assert manifest["dsh"]["profile"]["bundles"][-1] == "dsh-switchboard"


@pytest.mark.parametrize(
    ("manifest", "name", "complaint"),
    [
        ('{"dsh": ', "web", "cannot be read"),
        ("[]", "web", "dsh.profile.bundles"),
        ("{}", "wbe", "has no profile 'wbe'"),
        ("{}", "../web", "not a profile's name"),
    ],
)
def test_refusal_names_the_cause_and_changes_nothing(
    switchboard, profile, tmp_path, manifest, name, complaint
):
    (profile / "package.json").write_text(manifest)
    before = files(tmp_path / ".dsh")

    result = switchboard("install", "--profile", name)

    assert result.returncode == 1
    assert complaint in result.stderr
    assert files(tmp_path / ".dsh") == before
