"""The project that the soak's runs work on: its repository, its plan, and its scripted agents.

The setup, the check and the agents' commands each touch a file as they begin, by which the soak
sees from outside what a run is doing.
"""

import re
import shlex

from dsh_switchboard.harness.model import ToolCall
from tests.support.code import PYTHON
from tests.support.runs import bash, reviewed_in, task_of

SETUP = "touch .setting-up && rm -f installed.py && sleep 0.1 && echo 'READY = 1' > installed.py"
CHECK = f"touch .checking && {shlex.quote(PYTHON)} -B -m unittest"
FILES = {
    ".gitignore": ".setting-up\n.checking\n.working\ninstalled.py\n",
    "CHANGES": "Start\n",
    "test_setup.py": "import installed\n",
}
# Each task's module imports those of the tasks that it waits for.
NEEDS = {
    1: [],
    2: [1],
    **{number: [2] for number in (3, 4, 5, 6)},
    7: [3, 4, 5, 6],
    8: [7],
    **{number: [8] for number in (9, 10, 11)},
    12: [9, 10, 11],
}
PARALLEL = (3, 4, 5, 6, 9, 10, 11)
FAILS_ITS_CHECK = (2, 10)
CONFLICT = (4, 5)
IS_REJECTED = 7
LEAVES_A_PROCESS = (1, 6, 9)
TITLES = [f"{'[P] ' if number in PARALLEL else ''}Add part {number}" for number in NEEDS]

_WRITTEN = "All is written."


def _work(number, *, is_mending):
    """Return the script that does a task. It can be run again after any part of it."""
    imports = "".join(f"import part{needed}\n" for needed in NEEDS[number])
    value = -1 if number in FAILS_ITS_CHECK and not is_mending else number
    remark = "  # Unfinished" if number == IS_REJECTED and not is_mending else ""
    test = (
        f"import unittest, part{number}\nclass Test(unittest.TestCase):\n"
        f"    def test(self): self.assertEqual(part{number}.VALUE, {number})\n"
    )
    lines = [
        "touch .working",
        f"printf %s {shlex.quote(test)} > test_part{number}.py",
        "sleep 0.1",
        f"echo '{imports}VALUE = {value}{remark}' > part{number}.py",
    ]
    if number in CONFLICT:
        lines.append(f"(grep -qx 'Part {number}' CHANGES || echo 'Part {number}' >> CHANGES)")
        lines.append("sed -i '/^[<=>|]\\{7\\}/d' CHANGES")
    if number in LEAVES_A_PROCESS:
        lines.append("(setsid sleep 600 > /dev/null 2>&1 &)")
    return " && ".join([*lines, f"echo {_WRITTEN}"])


def answer(request):
    """Answer as an agent that goes on from wherever it was cut off, or as a reviewer."""
    if reviewed := reviewed_in(request):
        if re.search(r"^\+.*# Unfinished", request.text, re.MULTILINE):
            return ToolCall("team_review_task", taskId=reviewed, verdict="reject", notes="Finish.")
        return ToolCall("team_review_task", taskId=reviewed, verdict="approve")
    task = task_of(request)
    if _WRITTEN in request.new_text and not request.inputs:
        return f"Did {task}."
    return bash(_work(int(task[1:]), is_mending=f"Task {task} is back with you" in request.text))
