"""A team that an earlier release left running carries on under this one.

It needs git's history, so it is run by name: `make test ARGS=tests/promises/upgrade_check.py`.
"""

import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from dsh_switchboard.entrypoints.demo.scenes.team import diligent_member
from dsh_switchboard.harness.driver import eventually
from tests.dsh.test_teams import create, graph, heard, is_member
from tests.support.dsh import WebCommand

RELEASES = ["896c4fc"]


def python_with(release, place):
    """An interpreter that has the release's code and our libraries."""
    root = Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", release, "src"], cwd=root, capture_output=True)
    subprocess.run(["tar", "-xC", place], input=archive.stdout, check=True)
    venv.create(place / "venv", symlinks=True)
    (libraries,) = place.glob("venv/lib/*/site-packages")
    (libraries / "paths.pth").write_text(f"{place / 'src'}\n{sysconfig.get_path('purelib')}\n")
    return place / "venv/bin/python"


@pytest.mark.parametrize("release", RELEASES)
def test_a_running_team_carries_on_after_the_upgrade(release, model, scratch, new_dsh):
    class Earlier(WebCommand):
        def command(self, patch):
            return [python_with(release, scratch), *super().command(patch)[1:]]

    model.script(is_member, diligent_member)
    halfway = model.block(lambda request: "Task t4 is yours" in request.new_text)
    with Earlier(model, scratch / "home") as earlier, halfway:
        captain = earlier.session()
        create(captain, "ab", graph("ab", 8), budgetTokens=10**6)
        halfway.wait()
        earlier.kill()

    captain = new_dsh(home=scratch / "home").open(captain.id).load()

    eventually(lambda: heard(captain, "All tasks are done: 8 completed"))
    assert list((scratch / "home").glob("backups/format-*.db"))
