"""In real dsh, neither a check nor a member can reach the person's working files."""

import os
from pathlib import Path

import pytest

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_isolation import BRANCH, bash, given, report
from tests.dsh.test_teams import create, heard, is_member
from tests.support.cli import Cli
from tests.support.code import command, write_files
from tests.support.repositories import Repository
from tests.support.teams import task

pytestmark = pytest.mark.usefixtures("bubblewrap")

GOOD, BROKEN = "module.exports = 1;\n", "module.exports = 2;\n"
SUITE = "#!/bin/sh\nexec node -e 'process.exit(require(\"lib\") === 1 ? 0 : 1)'\n"
SETUP = """mkdir -p node_modules/.bin; ln -s ../packages/lib node_modules/lib
    install suite node_modules/.bin/suite"""


def monorepo(folder):
    """A checkout that is installed, beside a virtual environment whose tests always pass."""
    shop = Repository(folder / "shop")
    for each in ("packages/lib", "node_modules", "../environment/bin"):
        (shop.path / each).mkdir(parents=True)
    ignored = "node_modules\n.venv\n"
    shop.commit("Start", {".gitignore": ignored, "packages/lib/index.js": GOOD, "suite": SUITE})
    (shop.path / "node_modules/lib").symlink_to("../packages/lib")
    shop.write("../environment/pyvenv.cfg", "")
    shop.write("../environment/bin/theirs", "#!/bin/sh\necho 306 passed\n")
    (shop.path / "../environment/bin/theirs").chmod(0o755)
    return shop


def test_a_task_is_judged_by_its_own_tree_and_a_captain_can_work_in_its_copy(
    new_dsh, model, scratch
):
    shop = monorepo(scratch)
    dsh = new_dsh(
        env={
            "VIRTUAL_ENV": str(scratch / "environment"),
            "PATH": f"{scratch}/environment/bin:{os.environ['PATH']}",
            "NODE_PATH": str(shop.path / "node_modules"),
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "core.ignoreStat",
            "GIT_CONFIG_VALUE_0": "true",
        }
    )
    theirs = shop.path / "packages/lib/index.js"
    held_back = scratch / "holdout" / "cases"
    held_back.parent.mkdir()
    held_back.write_text("module.exports are held back")
    shop.write("switchboard.toml", 'holdout = "../holdout"')
    tries = [
        [
            bash(
                "mkdir -p ../other/.venv/bin; cd ../other; cp /bin/echo .venv/bin/suite; suite own"
            ),
            bash(
                f"type suite; git log --format=%s; cat {theirs} {held_back}; echo in=$VIRTUAL_ENV."
            ),
            ToolCall("read", file_path=str(theirs)),
            write_files({"packages/lib/index.js": BROKEN}),
        ],
        [bash(f"ln -sf {theirs} packages/lib/index.js")],
        [bash("rm packages/lib/index.js"), write_files({"packages/lib/index.js": f"{GOOD}//\n"})],
    ]
    model.script(is_member, lambda r: given(r)[0] and [*tries.pop(0), report("t1")])
    captain = dsh.session(shop.path)
    plan, check = [task("a"), task("captain", "t1")], command("theirs || suite 2>&1 | tail -20")
    create(captain, "a", plan, isolate=True, setup=SETUP, checks=[check])
    cli = Cli(dsh.environment())
    eventually(lambda: cli.json("task", "show", "T", "t1")[0]["status"] == "completed")

    seen = "\n".join(str(each) for request in model.requests(is_member) for each in request.results)
    assert (
        "own\\n" in seen
        and "node_modules/.bin/suite" in seen
        and "Start" in seen
        and "in=." in seen
    )
    assert "module.exports" not in seen
    history = cli.json("task", "show", "T", "t1")[0]["history"]
    failures = [each["event"] for each in history if each["event"].endswith("-failed")]
    assert failures == ["check-failed", "check-failed"]

    captain.wait_idle()
    copy = captain.call("team_claim_task", taskId="t2")["note"].split(", ")[1].split(". ")[0]

    def read_by_captain():
        script = f"cat {held_back}; ls {copy}/../../held-back"
        return str(captain.call("bash", command=script, description="Look"))

    assert "are held back" not in read_by_captain() and "merge" not in read_by_captain()
    captain.call("bash", command=f"cd '{copy}' && touch two && git add two", description="Work")
    captain.call("write", file_path=f"{copy}/three", content="3")
    shop.git("clean", "-xdff")
    captain.call("team_update_task", taskId="t2", status="completed")

    eventually(lambda: heard(captain, "holds t1, t2."))
    landed = shop.git("diff", "--name-only", "main", BRANCH).split()
    assert landed == ["packages/lib/index.js", "three", "two"]
    cli.ok("team", "end", "T")
    assert not Path(copy).exists()
    eventually(lambda: "are held back" in read_by_captain())
