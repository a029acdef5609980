"""Times `switchboard cost` and the check of a cap, with a million requests on record."""

import os
import statistics
import subprocess
import sys
import time

import anyio

from benchmarks.figure import Figure, median_ms
from benchmarks.stores import add_usage
from dsh_switchboard.admin import caps
from dsh_switchboard.core import agent_shell
from dsh_switchboard.host.holds import Charge, Tokens
from dsh_switchboard.services.holds import orders
from dsh_switchboard.services.money import meter
from tests.support.world import open_world

MANY = 1_000_000
FEW = 1000


def _run(home, arguments):
    """Run a `switchboard` command, and return its wall time and its CPU time in seconds."""
    began = time.perf_counter()
    before = os.times()
    subprocess.run(
        [sys.executable, "-m", "dsh_switchboard", *arguments],
        env=agent_shell.without_variables(os.environ) | {"DSH_SWITCHBOARD_HOME": str(home)},
        check=True,
        capture_output=True,
    )
    after = os.times()
    user = after.children_user - before.children_user
    system = after.children_system - before.children_system
    return time.perf_counter() - began, user + system


def _medians(home, commands):
    """Return each command's median wall time and CPU time.

    The commands take turns, so that a change in the machine's load affects all alike.
    """
    rounds = [[_run(home, each) for each in commands] for _ in range(7)]
    medians = []
    for runs in zip(*rounds, strict=True):
        wall_times, cpu_times = zip(*runs, strict=True)
        medians.append((statistics.median(wall_times), statistics.median(cpu_times)))
    return medians


async def _check_ms(root, records):
    """Return the median time to record a request under a cap and work out the shim's
    next orders.
    """
    root.mkdir()
    async with open_world(root) as world:
        await world.store.write(add_usage, records)
        session = await world.session()
        await caps.put(world.person, "all", None, "usd", 10**15, "day")
        charge = Charge(serial=0, lineage=[session.id], route="a/b", tokens=Tokens(input=1))

        async def check(n):
            await world.store.write(meter.record, meter.Priced(charge, 1))
            await world.store.read(orders.for_process, world.hub.process.id, [])

        return await median_ms(check, 100)


def measure(scratch):
    few, many = (anyio.run(_check_ms, scratch / str(count), count) for count in (FEW, MANY))
    baseline = f"{many:.1f} ms and {few:.1f} ms"
    yield Figure(
        "A cap's check with a million records, against a thousand",
        many / few,
        "times",
        baseline,
        1.2,
    )
    home = scratch / str(MANY) / "home"
    ways = ([], ["--by", "day"], ["--by", "task", "--since", "7d"])
    (usage, usage_cpu), *costs = _medians(home, [["--help"], *(["cost", *each] for each in ways)])
    slowest, most_cpu = map(max, zip(*costs, strict=True))
    yield Figure(
        "`cost` at its slowest, beyond `--help`",
        slowest - usage,
        "s",
        f"`--help`: {usage:.2f} s. In processor time, {most_cpu - usage_cpu:.2f} s beyond it",
        0.5,
    )
