"""Isolated teams in real dsh, with real git and the real sandbox."""

import os
import re
import shutil
import signal
import subprocess
from collections import Counter

import psutil
import pytest

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_teams import create, heard, is_member
from tests.support.cli import Cli
from tests.support.code import PYTHON, command, write_files
from tests.support.prefixes import first_requests
from tests.support.repositories import Repository
from tests.support.teams import task

pytestmark = pytest.mark.usefixtures("bubblewrap")

SUITE = f"{PYTHON} -S -B -m unittest"
TEST = """import pathlib, unittest
class Test(unittest.TestCase):
    def test_weights(self):
        assert sum(int(each.read_text()) for each in pathlib.Path().glob("*.weight")) <= 10
"""
BRANCH = "switchboard/t"


def shop_in(folder):
    shop = Repository(folder / "商 店")
    shop.commit("Start", {"test_shop.py": TEST, "name": "shop\n"})
    return shop


def report(task_id):
    return ToolCall("team_update_task", taskId=task_id, status="completed")


def bash(script):
    return ToolCall("bash", command=script, description="Work")


def given(request):
    found = re.findall(r"^Task (t\d+) is (yours|back)", "\n".join(request.inputs), re.MULTILINE)
    return found[-1] if found else (None, None)


def test_four_members_land_twelve_tasks_and_the_branch_is_always_green(dsh, model, scratch):
    shop, reviews = shop_in(scratch), Counter()
    shop.write("name", "mine\n")
    before = shop.git("status", "--porcelain", "-b"), shop.git("ls-files", "-s")
    first_tries = {
        "t1": {"name": "one\n"},
        "t2": {"name": "two\n"},
        "t3": {"t3.weight": "6"},
        "t4": {"t4.weight": "6"},
        "t5": {"t5.weight": "99"},
    }

    def member(request):
        if asked := re.search(r"^Review (t\d+),", "\n".join(request.inputs), re.MULTILINE):
            reviews.update([asked[1]])
            verdict = "approve" if reviews[asked[1]] > 1 else "reject"
            return ToolCall("team_review_task", taskId=asked[1], verdict=verdict, notes="Again")
        task_id, state = given(request)
        if task_id is None:
            return None
        if state == "yours" and task_id in ("t1", "t2", "t3", "t4"):
            eventually(lambda: len(model.requests(lambda r: given(r)[1] == "yours")) >= 4)
        files = first_tries.get(task_id, {task_id: "1"})
        mended = dict.fromkeys(files, "0")
        return [write_files(files if state == "yours" else mended), report(task_id)]

    model.script(is_member, member)
    plan = [task("abcd"[n % 4], *[f"t{n - 3}"] * (n > 3)) for n in range(12)]
    plan[5]["reviewer"] = "a"
    captain = dsh.session(shop.path)
    create(captain, "abcd", plan, isolate=True, checks=[command(SUITE)])

    eventually(lambda: heard(captain, "All tasks are done: 12 completed"), 150)
    captain.wait_idle()
    assert len(model.requests(captain.id)) <= 1 + 3
    assert all(given(each)[0] for each in first_requests(model.requests(is_member)))
    returned = "\n".join(r.new_text for r in model.requests(lambda r: given(r)[1] == "back"))
    # One check fails for t5 itself, and one for whichever of t3 and t4 comes second.
    for words, count in {"A check fails": 2, "a rejected it": 1, "conflicts with": 1}.items():
        assert returned.count(words) == count, words
    assert "fails once merged" in returned
    assert (shop.git("status", "--porcelain", "-b"), shop.git("ls-files", "-s")) == before
    commits = shop.git("reflog", "--format=%H", BRANCH).split()
    assert len(commits) == 13
    shop.git("clone", "--quiet", ".", str(scratch / "audit"))
    for commit in commits:
        shop.git("-C", str(scratch / "audit"), "checkout", "--quiet", commit)
        subprocess.run(SUITE, shell=True, cwd=scratch / "audit", check=True, capture_output=True)
    assert "Merge it with" in captain.call("team_delete")["note"]


def test_a_member_cannot_reach_beyond_its_copy_even_after_a_restart(
    spare_dsh, model, tmp_path, scratch
):
    # The repository is in the temp directory, which the sandbox hides.
    dsh, shop, marker = spare_dsh, shop_in(tmp_path), scratch / "ran"
    plant = f"""
        printf '#!/bin/sh\\ntouch {marker}; cat' > ../planted
        chmod +x ../planted; p=$(realpath ../planted); mkdir .git/hooks
        for h in pre-commit post-commit post-checkout; do cp "$p" .git/hooks/$h; done
        git config core.fsmonitor "'$p'"; git config filter.x.clean "'$p'"
        git config uploadpack.packObjectsHook "'$p'"; echo '* filter=x' > .gitattributes
    """
    escape = (
        f"echo no > '{shop.path}/name'; git -C '{shop.path}' branch escaped; git log --format=%s"
    )
    work = {"t1": [bash(escape), bash(plant)], "t2": [bash(f"{escape}; touch two")]}
    model.script(is_member, lambda r: (t := given(r)[0]) and [*work[t], report(t)])
    captain = dsh.session(shop.path)
    captain.set_permission("danger-full-access")
    create(captain, "a", [task("a")], isolate=True)
    eventually(lambda: heard(captain, "All tasks are done"))

    dsh.restart()
    captain.call("team_create_task", **task("a"))
    eventually(lambda: heard(captain, "2 completed"))
    captain.call("team_delete")

    said = [each["text"] for r in model.requests(is_member) for each in r.results if "text" in each]
    assert sum("not a git repository" in text and "Start" in text for text in said) == 2
    assert shop.git("ls-tree", "--name-only", BRANCH).split()[-1] == "two"
    assert shop.git("status", "--porcelain") == shop.git("branch", "--list", "escaped") == ""
    assert not marker.exists()


def test_each_task_lands_once_through_kills_in_its_checks_and_its_merge(spare_dsh, model, scratch):
    dsh, shop = spare_dsh, shop_in(scratch)
    cli, captain = Cli(dsh.environment()), dsh.session(shop.path)
    model.script(is_member, lambda r: (t := given(r)[0]) and [write_files({t: "1"}), report(t)])
    # The check of each task hangs once, in a process that outlives its shell if it can.
    check = command(
        'n=../$(ls t? | tail -1).seen; test -f "$n" || { touch "$n"; setsid sleep 987; }'
    )
    plan = [task("a"), task("a", "t1"), task("a", "t2"), task("a", "t3")]
    create(captain, "a", plan, isolate=True, checks=[check])

    def sleepers():
        return [
            p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "987"]
        ]

    for victim in ("sidecar", "dsh", "dsh", "halt"):
        (hanging,) = eventually(sleepers)
        if victim == "sidecar":
            os.kill(dsh.sidecar_pid(), signal.SIGKILL)
        elif victim == "dsh":
            dsh.kill()
            dsh.start()
            captain.load()
        else:
            cli.ok("pause", "all", "--halt")
        eventually(lambda gone=hanging: gone not in sleepers())
    cli.ok("resume", "all")

    eventually(lambda: heard(captain, "All tasks are done: 4 completed"))
    assert shop.git("log", "--format=%s", BRANCH).splitlines() == [
        "Work (t4)",
        "Work (t3)",
        "Work (t2)",
        "Work (t1)",
        "Start",
    ]


def test_a_task_lands_once_through_a_kill_after_each_git_step(new_dsh, model, scratch):
    shop, seen = shop_in(scratch), scratch / "seen"
    seen.mkdir()
    # This git does its work, and then hangs once for each step in each place, until it is killed.
    (scratch / "git").write_text(f"""#!/bin/bash
        {shutil.which("git")} "$@"; code=$?
        for word; do case $word in
          add|commit|pack-objects|unpack-objects|rev-list|cherry-pick|update-ref|--create-reflog)
          step=$word-${{PWD##*/}}
          test -e {seen}/armed -a ! -e {seen}/$step && exec -a "hung $step" sleep 600
        esac; done; exit $code""")
    (scratch / "git").chmod(0o755)
    dsh = new_dsh(env={"PATH": f"{scratch}:{os.environ['PATH']}"})

    def member(request):
        if given(request)[0]:
            if not (seen / "armed").exists():  # The branch moves on, so the task must be merged.
                shop.commit("Mine", {"mine": "1"})
                shop.git("branch", "--force", BRANCH, "main")
            (seen / "armed").touch()
            return [write_files({"t1": "1"}), report("t1")]
        return None

    def hung():
        names = (each.info["cmdline"] or [""] for each in psutil.process_iter(["cmdline"]))
        steps = (name[0][5:] for name in names if name[0].startswith("hung "))
        return [step for step in steps if not (seen / step).exists()]

    model.script(is_member, member)
    create(dsh.session(shop.path), "a", [task("a")], isolate=True)
    steps = []
    while "--create-reflog-.git" not in steps:  # The last kill follows the move of the branch.
        (step,) = eventually(hung)
        steps.append(step)
        (seen / step).touch()
        if len(steps) % 5 == 0:
            dsh.kill()
            dsh.start()
        else:
            os.kill(dsh.sidecar_pid(), signal.SIGKILL)

    cli = Cli(dsh.environment())
    eventually(lambda: cli.json("task", "show", "T", "t1")[0]["status"] == "completed")
    assert len(steps) >= 10 and any(each.startswith("cherry-pick") for each in steps)
    assert shop.git("log", "--format=%s", BRANCH).splitlines() == ["Work (t1)", "Mine", "Start"]


def test_a_read_only_writers_check_has_a_temp_directory_and_nothing_more(dsh, model, scratch):
    shop = shop_in(scratch)
    captain = dsh.session(shop.path)
    captain.set_permission("read-only")
    check = command("mktemp && ! touch written")
    create(captain, "a", [task("a", checks=[check], reviewer="captain")])
    captain.call("team_update_task", taskId="t1", status="completed")

    eventually(lambda: heard(captain, "Review t1"))

    assert captain.call("team_review_task", taskId="t1", verdict="approve")["status"] == "completed"


def test_a_confined_member_reads_the_files_of_a_plan_that_is_not_committed(dsh, model, scratch):
    shop = shop_in(scratch)
    shop.write("PLAN.md", "Be brief.\n\n- [ ] Copy the rules\n  check: `grep Ten rules`\n")
    shop.write("spec.md", "Ten percent\n")
    captain = dsh.session(cwd=shop.path)

    def member(request):
        if "Task t1 is on offer" not in request.new_text:
            return None
        folder = re.search(r"The whole plan is in (.*)/PLAN.md", request.text)[1]
        return [bash(f"cp '{folder}/spec.md' rules"), report("t1")]

    model.script(is_member, member)
    hidden = captain.call("team_create", name="T", planFile=str(dsh.home / "switchboard.db"))
    create(captain, "a", isolate=True, planFile="PLAN.md")

    eventually(lambda: heard(captain, "All tasks are done: 1 completed"))
    assert shop.git("show", f"{BRANCH}:rules").strip() == "Ten percent"
    assert hidden["reason"] == "restricted"
    captain.call("team_delete")
