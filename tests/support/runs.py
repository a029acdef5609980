"""`switchboard run` as a process, in real dsh, with scripted agents that do as their tasks say."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import uuid

import psutil
import pytest

from dsh_switchboard.harness.driver import eventually, offline_environment, offline_patch
from dsh_switchboard.harness.model import Reply, ToolCall
from tests.support.cli import Cli
from tests.support.repositories import Repository

PRICES = '{"scripted/deepseek-flash": {"input": 1, "output": 2}}'
"""A dollar for a million tokens in, so that a million tokens of input cost exactly that."""

SUITE = "python3 -S -B -m unittest -q"
TEST_ALL = """\
import glob, runpy, unittest

class Parts(unittest.TestCase):
    def test_each_part_knows_its_number(self):
        for name in glob.glob("part*.py"):
            self.assertEqual(f"part{runpy.run_path(name)['NUMBER']}.py", name)
"""


def checklist(*tasks, title="Shop", prose="Keep it simple."):
    """A plan. Each task is its title, or its title and the lines below that."""
    items = [[each] if isinstance(each, str) else each for each in tasks]
    lines = ["\n  ".join([f"- [ ] {first}", *rest]) for first, *rest in items]
    return "\n".join([f"# {title}", "", prose, "", *lines, ""])


def doing(title, script, *more):
    """A task for which `obey` runs a shell script."""
    return [title, f"do: {script}", *more]


def bash(script):
    return ToolCall("bash", command=script, description="Work")


def task_of(request):
    """The id of the task that the request's agent was given to do, or None for any other agent."""
    found = re.search(r"^Task (t\d+) is yours", request.text, re.MULTILINE)
    return found and found[1]


def reviewed_in(request):
    found = re.search(r"^Review (t\d+)[,:]", request.text, re.MULTILINE)
    return found and found[1]


def obey(request):
    """Run the task's `do:` line whenever mail comes, and then end the turn. Approve any review."""
    if reviewed := reviewed_in(request):
        return ToolCall("team_review_task", taskId=reviewed, verdict="approve")
    if request.inputs:
        own_task = request.text.partition(f"Task {task_of(request)} is yours")[2]
        return bash(re.search(r"^do: (.*)", own_task, re.MULTILINE)[1])
    return f"Did {task_of(request)}."


def costing(usd, script):
    """Make each of a script's answers cost that much."""

    def answer(request):
        content = script(request)
        return Reply(content, input_tokens=round(usd * 10**6), output_tokens=0)

    return answer


def billed(model):
    """What the scripted provider has served, as dollars and tokens."""
    replies = [reply for _request, reply in model.ledger]
    tokens_in = sum(reply.input_tokens for reply in replies)
    tokens_out = sum(reply.output_tokens for reply in replies)
    return round((tokens_in + 2 * tokens_out) / 10**6, 9), tokens_in + tokens_out


class Runs:
    """A repository, a home of Switchboard's, and the command that runs a plan there."""

    def __init__(self, model, root, command=(sys.executable, "-m", "dsh_switchboard")):
        self.model, self.root, self.command = model, root, list(command)
        self.shop = Repository(root / "shop")
        self.shop.commit("Start", {"price": "1\n"})
        self.mark = uuid.uuid4().hex
        self.environment = offline_environment(root / "home" / "dsh") | {
            "DSH_SWITCHBOARD_HOME": str(root / "home"),
            "DSH_SWITCHBOARD_PRICES": PRICES,
            "XDG_DATA_HOME": str(root / "data"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "RUNS_MARK": self.mark,
        }
        self.patch = offline_patch(model, root / "offline.json")
        self.cli = Cli(self.environment)
        self.started = []

    def write_plan(self, *tasks, **options):
        self.shop.write("PLAN.md", checklist(*tasks, **options))

    def words(self, *options):
        return [*self.command, "run", "PLAN.md", "--patch", str(self.patch), *map(str, options)]

    def start(self, *options, words=None, **popen):
        """Start the command in a process group of its own, with no terminal."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            words or self.words("--yes", "--json", *options),
            cwd=self.shop.path,
            env=self.environment,
            encoding="utf-8",
            start_new_session=True,
            **pipes | popen,
        )
        self.started.append(process)
        return process

    def finish(self, process, seconds=240):
        """Wait for a command. `said` is its standard error, and `result` the object it printed."""
        process.printed, process.said = process.communicate(timeout=seconds)
        is_json = "--json" in process.args and process.printed
        process.result = json.loads(process.printed) if is_json else None
        return process

    def run(self, *options, **more):
        return self.finish(self.start(*options, **more))

    def kill(self, process, how=None):
        os.killpg(process.pid, how or signal.SIGKILL)
        return self.finish(process)

    def processes_left(self):
        """Every process with this object's mark. Read its `info`, since it may end at any time."""
        everyone = psutil.process_iter(["environ", "status", "ppid", "name", "cmdline"])
        return [
            each
            for each in everyone
            if (each.info["environ"] or {}).get("RUNS_MARK") == self.mark
            and each.info["status"] != psutil.STATUS_ZOMBIE
            and each.info["ppid"] != os.getpid()
        ]

    def landed(self, branch="switchboard/shop"):
        """The subjects of the commits that the branch has added, oldest first."""
        return self.shop.subjects(f"main..{branch}")[::-1]

    def close(self):
        for process in self.started:
            if process.poll() is None:
                self.kill(process)
        eventually(lambda: not self.processes_left())


@pytest.fixture
def runs(model, scratch, bubblewrap, empty_store):
    made = Runs(model, scratch)
    (scratch / "home").mkdir()
    shutil.copy(empty_store, scratch / "home")
    model.script(lambda request: True, obey)
    yield made
    made.close()
