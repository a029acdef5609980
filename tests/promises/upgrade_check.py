"""A team that an earlier release left running carries on under this one.

It needs git's history, so it is run by name: `make test ARGS=tests/promises/upgrade_check.py`.
"""

import re
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from dsh_switchboard.harness.driver import eventually
from tests.dsh.test_isolation import BRANCH, report, shop_in
from tests.dsh.test_teams import create, graph, heard, is_member
from tests.support.code import command, write_files
from tests.support.dsh import WebCommand
from tests.support.teams import diligent_member, task

RELEASES = ["896c4fc", "37b0fbe"]


def python_with(release, place):
    """An interpreter that has the release's code and our libraries."""
    root = Path(__file__).parents[2]
    archive = subprocess.run(["git", "archive", release, "src"], cwd=root, capture_output=True)
    subprocess.run(["tar", "-xC", place], input=archive.stdout, check=True)
    venv.create(place / "venv", symlinks=True)
    (libraries,) = place.glob("venv/lib/*/site-packages")
    (libraries / "paths.pth").write_text(f"{place / 'src'}\n{sysconfig.get_path('purelib')}\n")
    return place / "venv/bin/python"


def host_of(release, model, scratch):
    class Earlier(WebCommand):
        def command(self, patch):
            return [python_with(release, scratch), *super().command(patch)[1:]]

    return Earlier(model, scratch / "home")


@pytest.mark.parametrize("release", RELEASES)
def test_a_running_team_carries_on_after_the_upgrade(release, model, scratch, new_dsh):
    model.script(is_member, diligent_member)
    halfway = model.block(lambda request: "Task t4 is yours" in request.new_text)
    with host_of(release, model, scratch) as earlier, halfway:
        captain = earlier.session()
        create(captain, "ab", graph("ab", 8), budgetTokens=10**6)
        halfway.wait()
        earlier.kill()

    captain = new_dsh(home=scratch / "home").open(captain.id).load()

    eventually(lambda: heard(captain, "All tasks are done: 8 completed"))
    assert list((scratch / "home").glob("backups/format-*.db"))


def test_a_team_with_copies_inside_the_checkout_carries_on(model, scratch, new_dsh, bubblewrap):
    def member(request):
        found = re.findall(r"^Task (t\d+) is yours", "\n".join(request.inputs), re.MULTILINE)
        return found and [write_files({found[-1]: "1"}), report(found[-1])]

    shop = shop_in(scratch)
    model.script(is_member, lambda request: member(request) or None)
    halfway = model.block(lambda request: "Task t2 is yours" in request.new_text)
    with host_of("37b0fbe", model, scratch) as earlier, halfway:
        captain, plan = earlier.session(shop.path), [task("a"), task("a", "t1"), task("a", "t2")]
        installs = {"setup": "mkdir deps; touch deps/x", "checks": [command("test -f deps/x")]}
        create(captain, "a", plan, isolate=True, **installs)
        halfway.wait()
        earlier.kill()

    captain = new_dsh(home=scratch / "home").open(captain.id).load()

    eventually(lambda: heard(captain, "holds t1, t2, t3."))
    assert shop.git("diff", "--name-only", "main", BRANCH).split() == ["t1", "t2", "t3"]
    captain.call("team_delete")
    assert not list(shop.path.glob(".agents/worktrees/team-*"))
