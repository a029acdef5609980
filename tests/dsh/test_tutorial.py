"""The tutorial's own commands, in real dsh. Only its installation is left out."""

import os
import re
import subprocess
import sys
from pathlib import Path

from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ToolCall
from tests.dsh.test_isolation import given, report
from tests.dsh.test_teams import heard
from tests.support.code import PYTHON, command, write_files
from tests.support.dsh import WebCommand
from tests.support.teams import recruit, task

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, kind):
    return re.findall(rf"```{kind}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def agent(request):
    if "Form an isolated team" in request.new_text:
        plan = {"members": [recruit("dev"), recruit("qa")], "tasks": [task("dev", reviewer="qa")]}
        checks = [command(f"{PYTHON} -m unittest")]
        return ToolCall("team_create", name="Tax", isolate=True, checks=checks, **plan)
    if "Review t1," in request.new_text:
        return ToolCall("team_review_task", taskId="t1", verdict="approve")
    return given(request)[0] and [write_files({"tax.py": "RATE = 20\n"}), report("t1")]


def test_it_leads_to_a_merged_branch_within_the_cap(model, scratch, bubblewrap):
    _, project, cap, *afterwards = blocks("tutorial/first-team.md", "sh")
    (scratch / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {"GIT_CONFIG_GLOBAL": str(scratch / "gitconfig"), "PATH": path}
    model.script(lambda request: True, agent)

    with WebCommand(model, scratch / "home", env=environment) as dsh:

        def run(script, cwd=scratch / "till"):
            shell = ["bash", "-e", "-c", script]
            return subprocess.check_output(shell, cwd=cwd, env=dsh.environment(), text=True)

        run(project, scratch)
        run(cap)
        captain = dsh.session(scratch / "till")
        captain.prompt(*blocks("tutorial/first-team.md", "text"))
        eventually(lambda: heard(captain, "All tasks are done: 1 completed"))
        said = "".join(map(run, afterwards))

    assert "is left of the cap of $2.00" in said
    assert (scratch / "till" / "tax.py").read_text() == "RATE = 20\n"


def test_the_chinese_one_has_the_same_commands():
    assert blocks("tutorial/first-team.zh.md", "sh") == blocks("tutorial/first-team.md", "sh")
