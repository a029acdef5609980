"""`switchboard cost` and a cap's check, with a million requests on record."""

import os
import statistics
import subprocess
import sys
import time

import anyio

from benchmarks.figure import Figure, median_ms
from benchmarks.stores import add_usage
from dsh_switchboard.admin import caps
from dsh_switchboard.host.holds import Charge, Tokens
from dsh_switchboard.services.pauses import orders
from dsh_switchboard.services.usage import meter
from tests.support.world import open_world

MANY, FEW = 1_000_000, 1000


def _seconds(home, *arguments):
    def once():
        began, command = time.perf_counter(), [sys.executable, "-m", "dsh_switchboard", *arguments]
        subprocess.run(
            command,
            env=os.environ | {"DSH_SWITCHBOARD_HOME": str(home)},
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(3))


async def _check_ms(root, records):
    """Recording a request under a cap, and working out the host's next orders."""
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
    usage = _seconds(home, "--help")
    ways = ([], ["--by", "day"], ["--by", "task", "--since", "7d"])
    slowest = max(_seconds(home, "cost", *each) for each in ways)
    yield Figure(
        "`cost` at its slowest, beyond `--help`",
        slowest - usage,
        "s",
        f"`--help`: {usage:.2f} s",
        0.5,
    )
