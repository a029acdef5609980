"""Defines a measured figure, and the helpers for timing and memory that the measures share."""

import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    """One row of the table of results, with its target if it has one."""

    name: str
    value: float
    unit: str
    baseline: str = ""
    """What the value is compared with, measured in the same run."""
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self):
        if self.at_most is not None:
            return f"at most {self.at_most:,g}"
        return "" if self.at_least is None else f"at least {self.at_least:,g}"

    @property
    def met(self):
        too_high = self.at_most is not None and self.value > self.at_most
        too_low = self.at_least is not None and self.value < self.at_least
        return not (too_high or too_low)


async def median_ms(action, runs):
    """Return the median time of `await action(n)`, over each n below `runs`."""
    times = []
    for n in range(runs):
        began = time.perf_counter()
        await action(n)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def resident_mb(pid, field="VmRSS"):
    """Return a process's resident memory in megabytes. This works only on Linux."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+)", status)[1]) * 1024 / 1e6
