"""A demo scene: an isolated team takes two changes through checks and a review to a branch."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from dsh_switchboard.entrypoints.demo.stage import Stage, received
from dsh_switchboard.harness.model import Request, ToolCall

TITLE = "A team ships code to a branch"

# Links are followed, since a virtual environment may be in the temporary directory, which the
# sandbox hides.
PYTHON = os.path.realpath(sys.executable)
_TEST = (
    "import unittest, {module}\n"
    "class Test(unittest.TestCase):\n"
    "    def test(self): assert {module}.{condition}\n"
)
_FIRST_COMMIT = {
    "test_price.py": _TEST.format(module="price", condition="CENTS == 500"),
    "price.py": "CENTS = 500\n",
}
_TAX_TEST = _TEST.format(module="tax", condition="RATE == 20")
# The files that a member writes when its mail has these words. The first rate fails its test.
_WORK = {
    "Task t1 is yours": {"test_tax.py": _TAX_TEST, "tax.py": "RATE = 2\n"},
    "Task t1 is back": {"tax.py": "RATE = 20\n"},
    "Task t2 is yours": {"README": "Prices are in cents.\n"},
}


def write_files(files: dict[str, str]) -> ToolCall:
    lines = (f"printf %s {shlex.quote(text)} > {name}" for name, text in files.items())
    return ToolCall("bash", command=" && ".join(lines), description="Write the change")


def _member(request: Request) -> ToolCall | list[ToolCall] | None:
    """Script a member's model: approve any review, and do and report each task that it is given."""
    mail = "\n".join(request.inputs)
    if asked := re.search(r"^Review (t\d+),", mail, re.MULTILINE):
        return ToolCall("team_review_task", taskId=asked[1], verdict="approve")
    for opening, files in _WORK.items():
        if opening in mail:
            task_id = opening.split()[1]
            report = ToolCall("team_update_task", taskId=task_id, status="completed")
            return [write_files(files), report]
    return None


def _git(path: Path, *arguments: str) -> str:
    command = ["git", "-c", "commit.gpgSign=false", "-C", str(path), *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def _repository(path: Path) -> None:
    """Create a git repository with one commit, which has a module and its test."""
    path.mkdir()
    for name, text in _FIRST_COMMIT.items():
        (path / name).write_text(text, encoding="utf-8")
    _git(path, "init", "--template=")
    _git(path, "config", "user.name", "Demo")
    _git(path, "config", "user.email", "demo@example.com")
    _git(path, "add", "--all")
    _git(path, "commit", "--no-verify", "--message=Start")


def play(stage: Stage) -> None:
    if not shutil.which("git"):
        stage.say("This scene is left out, since git is not installed.")
        return
    if sys.platform == "win32":
        stage.say("This scene is left out, since its members use bash, and here dsh has none.")
        return
    path = stage.workspace.with_name("till")  # This project lies beside the other scenes' one.
    _repository(path)
    captain = stage.session("Tax lead", path)
    # Only a member's prompt has these words, so the script applies to the members alone.
    stage.model.script(lambda request: "in the team Tax" in request.text, _member)
    roles = {"api": "developer", "docs": "writer"}
    created = stage.call(
        captain,
        "team_create",
        name="Tax",
        isolate=True,
        checks=[{"type": "command", "target": f"{shlex.quote(PYTHON)} -m unittest"}],
        members=[{"memberId": id_, "role": role, "prompt": "Wait."} for id_, role in roles.items()],
        tasks=[
            {"title": "Add the tax rate", "assignee": "api", "reviewer": "docs"},
            {"title": "Explain prices", "assignee": "docs"},
        ],
    )
    if created.get("reason") == "sandbox-unavailable":
        stage.say("The rest is left out, since dsh has no sandbox here.")
        return
    # At the end, the captain is told which tasks the team's branch holds.
    stage.check_soon(lambda: received(captain, ["holds t1, t2"]), "Both tasks have landed.")
    shown = stage.output_of("task", "show", "Tax", "t1")
    stage.check("check-failed" in shown, "The first try at t1 failed the tests, and went back.")
    for line in _git(path, "log", "--oneline", "switchboard/tax").splitlines():
        stage.say(f"  {line}")
    stage.run("team", "end", "Tax")
    stage.check(not _git(path, "status", "--porcelain"), "The person's checkout is as it was.")
