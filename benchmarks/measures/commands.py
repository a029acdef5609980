"""Times `switchboard status`, `cost` and `report`, from start to exit, after a day's work."""

import resource
import subprocess
import sys
import time
from pathlib import Path

import anyio

from benchmarks import stores
from benchmarks.figure import Figure
from dsh_switchboard.core import agent_shell
from dsh_switchboard.harness.model import ScriptedModel
from tests.support.runs import SUITE, TEST_ALL, Runs, costing, doing, obey
from tests.support.teams import recruit, task
from tests.support.world import open_world

COMMANDS = ("status", "cost", "report")
TASKS = 12
ROUNDS = 21
# Like the commands, the baseline collects no garbage and skips the interpreter's teardown.
_LIBRARIES = (
    "import gc, os; gc.disable(); "
    "import anyio, psutil, pydantic_settings, sqlalchemy.dialects.sqlite, typer; "
    "os._exit(0)"
)


def _finish_a_run(runs):
    """Land a dozen tasks, each with its usage and with the guard's findings."""
    runs.shop.commit("Test the parts", {"test_all.py": TEST_ALL})
    runs.write_plan(
        *(doing(f"Write part {n}", f"echo NUMBER = {n} > part{n}.py") for n in range(TASKS))
    )
    runs.model.script(lambda request: True, costing(0.01, obey))
    try:
        process = runs.run("--usd", 100, "--check", SUITE, "--parallel")
        assert process.returncode == 0, process.said
    finally:
        runs.close()


async def _add_sessions_and_a_team(root):
    async with open_world(root) as world:
        ids = await stores.add_sessions(world, 30)
        await stores.add_mail(world, ids, ids, 300, "read")
        await stores.add_mail(world, ids, ids[:5], 10, "pending")
        captain = await world.session("Captain")
        chain = [task("a"), *(task("a", f"t{n}") for n in range(1, 6))]
        await captain.call("team_create", name="Cart", members=[recruit("a")], tasks=chain)
        await world.settle()


def _processor_seconds_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _run(program, environment):
    """Run a program, and return its wall time and its processor time in seconds."""
    began, used = time.perf_counter(), _processor_seconds_of_children()
    subprocess.run(program, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began, _processor_seconds_of_children() - used


def measure(scratch):
    with ScriptedModel() as model:
        runs = Runs(model, scratch)
        _finish_a_run(runs)
    anyio.run(_add_sessions_and_a_team, scratch)
    environment = agent_shell.without_variables(runs.environment)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
    switchboard = Path(sys.executable).with_name("switchboard")
    programs = [[sys.executable, "-c", _LIBRARIES], *([switchboard, each] for each in COMMANDS)]
    # The programs take turns, so that a change in the machine's load affects all alike. Other work
    # can only add to a time, so the least of each counts.
    rounds = [[_run(each, environment) for each in programs] for _ in range(ROUNDS)]
    least = [tuple(map(min, zip(*each, strict=True))) for each in zip(*rounds, strict=True)]
    (libraries, libraries_cpu), *times = least
    for command, (seconds, cpu) in zip(COMMANDS, times, strict=True):
        baseline = (
            f"Importing only the libraries that all three need: {libraries:.2f} s. "
            f"In processor time, {cpu:.2f} s against {libraries_cpu:.2f} s"
        )
        yield Figure(f"`switchboard {command}`, from start to exit", seconds, "s", baseline, 0.4)
