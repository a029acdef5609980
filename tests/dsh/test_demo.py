"""`switchboard demo`."""

import os
import subprocess

import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.entrypoints.demo import show
from dsh_switchboard.harness.client import Client
from tests.support.cli import user_home
from tests.support.dsh import SWITCHBOARD


def test_demo_plays_every_scene_then_serves_and_cleans_up(tmp_path):
    users_own = {
        **user_home(tmp_path),
        "TMPDIR": str(tmp_path),
        "DSH_HOME": str(tmp_path / "own-dsh"),
        "DSH_SWITCHBOARD_HOME": str(tmp_path / "own-home"),
    }
    with subprocess.Popen(
        [*SWITCHBOARD, "demo", "--serve"],
        env=os.environ | users_own,
        stdout=subprocess.PIPE,
        encoding="utf-8",
    ) as demo:
        try:
            narration = ""
            for line in demo.stdout:
                narration += line
                if line.startswith("dsh web: "):
                    break
            assert "Every check passed" in narration, narration
            client = Client(line.split()[-1])
            assert client.request("GET", "/").status == 200
        finally:
            demo.terminate()

    assert demo.returncode == 0
    assert "The model is scripted" in narration
    assert all(scene.TITLE in narration for scene in show.SCENES)
    with pytest.raises(ConnectionRefusedError):
        client.request("GET", "/")
    assert [*tmp_path.glob("own-*"), *tmp_path.glob("switchboard-*")] == []


def test_demo_fails_when_mail_does_not_work(monkeypatch, quick_dsh):
    def without_mail(model, home):
        home.mkdir()
        (home / "config.toml").write_text('[tools]\ndisabled = ["mail"]')
        return quick_dsh(model, home)

    monkeypatch.setattr(show, "Dsh", without_mail)

    with pytest.raises(Refusal, match="did not happen: Both messages are acknowledged"):
        show.run(serve=False)
