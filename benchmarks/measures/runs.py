"""Times the start of `switchboard run`, and compares a plan of 500 tasks with one of 50."""

import signal
import statistics
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil

from benchmarks.figure import Figure
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ScriptedModel
from tests.support.runs import Runs, doing, obey, task_of

ROUNDS = 5
FEW, MANY = 50, 500
OPTIONS = ("--usd", 100, "--check", "true", "--parallel")
_SAMPLE_SECONDS = 1


def _runs_with_plan(model, root, count):
    runs = Runs(model, root)
    runs.environment.pop("NODE_COMPILE_CACHE", None)  # A run keeps its own, in the home.
    runs.write_plan(*(doing(f"Write file {n}", f"echo {n} > file{n}") for n in range(count)))
    return runs


def _seconds_to_requests(runs, agents):
    """Start a new run, and return the time until each of its agents has made a request."""
    runs.model.reset()
    with runs.model.block(lambda request: True) as held:
        began = time.perf_counter()
        process = runs.start(*OPTIONS, "--agents", agents, "--fresh")
        eventually(lambda: len(held.requests) >= agents)
        runs.kill(process, signal.SIGINT)
    return max(request.at for request in held.requests) - began


def _starts(model, scratch):
    first, later, four = [], [], []
    for n in range(ROUNDS):
        runs = _runs_with_plan(model, scratch / f"start-{n}", 12)
        first.append(_seconds_to_requests(runs, agents=1))
        later.append(_seconds_to_requests(runs, agents=1))
        four.append(_seconds_to_requests(runs, agents=4))
    for name, times in (
        ("From the command to the first model request, with an empty home", first),
        ("The same with a home that has had a run", later),
        ("The same until four agents have each made a request", four),
    ):
        yield Figure(name, statistics.median(times), "s", f"the slowest: {max(times):.2f} s", 5)


@dataclass(frozen=True)
class _Cost:
    """What a whole run has cost, in all its processes."""

    seconds: float
    peak_mb: float
    started_at: list[float]
    """The time of each task's first request, in order."""


def _resident_mb(process):
    total = 0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += each.memory_info().rss
    return total / 1e6


def _cost_of(model, root, count):
    runs = _runs_with_plan(model, root, count)
    started_at = {}

    def answer(request):
        started_at.setdefault(task_of(request), request.at)
        return obey(request)

    model.reset()
    model.script(lambda request: True, answer)
    began, peak_mb = time.perf_counter(), 0
    process = runs.start(*OPTIONS)
    try:
        while process.poll() is None:
            peak_mb = max(peak_mb, _resident_mb(psutil.Process(process.pid)))
            try:
                runs.finish(process, _SAMPLE_SECONDS)
            except subprocess.TimeoutExpired:
                model.forget_requests()
        seconds = time.perf_counter() - began
        assert process.returncode == 0
        assert len(runs.landed()) == count
    finally:
        runs.close()
    return _Cost(seconds, peak_mb, sorted(started_at.values()))


def _scale(model, scratch):
    few, many = (_cost_of(model, scratch / f"tasks-{count}", count) for count in (FEW, MANY))
    for name, field, unit in (
        ("Time", "seconds", "s"),
        ("Peak memory", "peak_mb", "MB"),
    ):
        small, large = getattr(few, field), getattr(many, field)
        yield Figure(
            f"{name} for each of {MANY} tasks, against each of {FEW}",
            (large / MANY) / (small / FEW),
            "times",
            f"{large:,.0f} {unit} and {small:,.0f} {unit} in all",
            1,
        )
    # The first four tasks start together, and each later one as an earlier one lands.
    starts = many.started_at[4:]
    first, last = (starts[FEW] - starts[0]) / FEW, (starts[-1] - starts[-1 - FEW]) / FEW
    name = f"Time for each of the last {FEW} of {MANY} tasks, against the first {FEW}"
    yield Figure(name, last / first, "times", f"{last:.2f} s and {first:.2f} s")


def measure(scratch):
    with ScriptedModel() as model:
        yield from _starts(model, scratch)
        yield from _scale(model, scratch)
