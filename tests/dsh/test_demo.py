"""`switchboard demo`."""

import os
import subprocess

import psutil
import pytest

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.entrypoints.demo import agents, shop, show
from dsh_switchboard.harness.client import Client
from tests.support.cli import user_home
from tests.support.dsh import SWITCHBOARD


def test_demo_runs_a_plan_in_an_agents_shell_then_serves_and_leaves_nothing(tmp_path, bubblewrap):
    # This person has no git identity, and settings with which no commit could be made.
    (tmp_path / ".gitconfig").write_text("[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")
    users_own = {
        **user_home(tmp_path),
        "TMPDIR": str(tmp_path),
        "XDG_DATA_HOME": str(tmp_path / "own-data"),
        "DSH_HOME": str(tmp_path / "own-dsh"),
        "DSH_SWITCHBOARD_HOME": str(tmp_path / "own-home"),
        "GIT_DIR": str(tmp_path / "own-git"),
        "CODEX_THREAD_ID": "1",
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
            assert "Coupons" in client.request("GET", "/api/switchboard?view=teams").text
        finally:
            demo.terminate()

    assert demo.returncode == 0
    for shown in ("The model is scripted", "Cap:    $1.00", "turned down", f"merge {shop.BRANCH}"):
        assert shown in narration
    environments = (each.info["environ"] or {} for each in psutil.process_iter(["environ"]))
    assert not any(each.get("TMPDIR") == str(tmp_path) for each in environments)
    assert [each.name for each in tmp_path.iterdir()] == [".gitconfig"]


def test_demo_fails_if_a_commit_does_not_pass_the_tests(monkeypatch, capsys):
    def land_broken_work(demo):
        demo._agents.worked_side_by_side = demo._agents.was_told_of_failure = True
        shop.git(demo._shop, "switch", "--create", shop.BRANCH)
        for number in range(agents.TASK_COUNT):
            (demo._shop / "cart.py").write_text(f"total = {number}\n")
            shop.git(demo._shop, "commit", "--all", "--message=Break the cart")

    monkeypatch.setattr(show._Demo, "_run_plan", land_broken_work)

    with pytest.raises(Refusal, match="did not happen: Each task is one commit"):
        show.run(serve=False)

    assert "Every check passed" not in capsys.readouterr().out
