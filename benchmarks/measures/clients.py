"""Compares tasks that Claude Code and Codex do in a run with the same tasks in the bare client.

It also times a halt of each. The model is scripted, and answers at once.
"""

import json
import re
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

from anyio.from_thread import start_blocking_portal

from benchmarks.figure import Figure
from dsh_switchboard import app
from dsh_switchboard.admin import controls
from dsh_switchboard.core.agents import TITLES
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.core.text import compact_json
from dsh_switchboard.harness.driver import eventually
from dsh_switchboard.harness.model import ScriptedModel, ToolCall
from dsh_switchboard.services.hub import Call
from tests.support.clients import PROGRAMS
from tests.support.launched import MODELS, Bridge, Unfinished, inherited_logins, set_up_user
from tests.support.runs import Runs, bash, task_of

ROUNDS = 2
TASKS = 5
"""The number of tasks in each round, both in the run and for the bare client."""
HALTS = 5

_BARE = {
    "claude-code": ("claude", "-p", "--permission-mode=acceptEdits", "--allowedTools=Bash"),
    "codex": ("codex", "exec", "--sandbox=workspace-write"),
}
_SUITE = "python3 -B -m unittest"
_INSTRUCTIONS = f"""\
# Shop

Prices are whole cents. Use only the standard library, and keep functions short.
Run `{_SUITE}` before you finish.
"""
_PRICES = '''\
"""Works out what a basket costs."""

DISCOUNT_PERCENT = 0


def total(prices):
    return sum(prices) * (100 - DISCOUNT_PERCENT) // 100
'''
_TESTS = """\
import unittest

import prices


class Totals(unittest.TestCase):
    def test_the_discount_is_taken_off(self):
        self.assertEqual(prices.total([60, 40]), 100 - prices.DISCOUNT_PERCENT)
"""


def _edit(client, path, old, new):
    if client == "claude-code":
        return ToolCall("Edit", file_path=path, old_string=old, new_string=new)
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch"
    return ToolCall("exec", script=f"text(await tools.apply_patch({json.dumps(patch)}))")


def _change_discount(request, number, directory):
    """Read the file, edit it, run the tests and answer. Fail if a step has not worked."""
    path = f"{directory}/prices.py"
    old, new = (f"DISCOUNT_PERCENT = {each}" for each in (number - 1, number))
    match sum(message["role"] == "tool" for message in request.body["messages"]):
        case 0:
            return ToolCall("read", file_path=path)
        case 1:
            assert old in request.new_text, request.new_text
            return _edit(request.provider, path, old, new)
        case 2:
            assert new in Path(path).read_text(encoding="utf-8"), request.new_text
            return bash(_SUITE)
    assert re.search(r"Ran 1 test.*\bOK\b", request.new_text, re.DOTALL), request.new_text
    return f"The discount is now {number} percent, and the tests pass."


def _change_nothing(request, number, directory):
    """Answer at once. In a run, an agent that has changed nothing says so with a tool."""
    reason = "The project's instructions already say so."
    if task_of(request):
        return ToolCall("task_report", outcome="nothing-to-change", reason=reason)
    return reason


@dataclass(frozen=True)
class _Task:
    name: str
    words: str
    """What the agent is told, with a place for the task's number."""
    script: Callable
    requests: int


_KINDS = (
    _Task("four requests", "Job {0}: set the discount to {0} percent", _change_discount, 4),
    _Task("one request", "Job {0}: see that prices are said to be in cents", _change_nothing, 1),
)


@dataclass
class _Samples:
    """What one side of the comparison has cost. Times are in seconds."""

    sizes: list[int] = field(default_factory=list)
    """The bytes of all the requests of each task."""
    agents: list[float] = field(default_factory=list)
    """The time of each task, from when it is given until it is handed in, or the client exits."""
    intervals: list[float] = field(default_factory=list)
    """The time from each task's completion to the next one's."""
    rests: list[float] = field(default_factory=list)
    """The time of each run that lies before its first task is given, or after its last is done."""


@contextmanager
def _shop(model, bridge):
    """Yield a small repository, and a person who has both clients with their default settings."""
    # Bare Claude Code reads the instructions of every folder above it, so this checkout is avoided.
    # The path must also be short, since the clients make sockets, and not one that sandboxes hide.
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as root,
        closing(Runs(model, Path(root))) as runs,
    ):
        for name in inherited_logins():
            runs.environment.pop(name, None)
        runs.environment |= set_up_user(runs.root / "user", bridge, runs.shop.path)
        files = {"prices.py": _PRICES, "test_prices.py": _TESTS}
        runs.shop.commit("Sell", files | dict.fromkeys(("CLAUDE.md", "AGENTS.md"), _INSTRUCTIONS))
        yield runs
    model.reset()


def _options(client):
    return "--usd", 100, "--no-check", "--agent", client, "--model", MODELS[client]


def _number_in(request):
    """Return the number of a request's task. In a run, the request also names earlier tasks."""
    if own := task_of(request):
        return int(own.removeprefix("t"))
    return int(re.search(r"Job (\d+):", request.text)[1])


def _follow(task, runs, request):
    assert "Prices are whole cents." in request.text
    copy = re.search(r"^Your copy is (\S+)\.", request.text, re.MULTILINE)
    return task.script(request, _number_in(request), copy[1] if copy else runs.shop.path)


def _take_sizes(model, task):
    """Return the bytes of each task's requests, and forget those requests."""
    sizes = defaultdict(list)
    for request in model.requests():
        sizes[_number_in(request)].append(len(compact_json(request.body["sent"]).encode()))
    model.reset()
    assert [len(each) for each in sizes.values()] == [task.requests] * TASKS, sizes
    return [sum(each) for each in sizes.values()]


def _times_of(runs, event):
    """Return when an event happened to each task, in seconds, by the run's own history."""
    query = "SELECT min(at) / 1000.0 FROM task_history WHERE event = ? GROUP BY task ORDER BY task"
    with closing(sqlite3.connect(runs.root / "home" / "switchboard.db")) as store:
        times = [at for (at,) in store.execute(query, [event])]
    assert len(times) == TASKS, event
    return times


def _in_a_run(runs, client, task, samples):
    runs.write_plan(*(task.words.format(n + 1) for n in range(TASKS)))
    runs.model.script(lambda request: True, partial(_follow, task, runs))
    began = time.perf_counter()
    done = runs.run(*_options(client))
    seconds = time.perf_counter() - began
    samples.sizes += _take_sizes(runs.model, task)
    assert done.returncode == 0, done.said
    given, handed_in, completed = (
        _times_of(runs, event) for event in ("claimed", "submitted", "completed")
    )
    samples.agents += [end - start for start, end in zip(given, handed_in, strict=True)]
    samples.intervals += [later - earlier for earlier, later in pairwise(completed)]
    samples.rests.append(seconds - (completed[-1] - given[0]))


def _bare(runs, client, task, samples):
    runs.model.script(lambda request: True, partial(_follow, task, runs))
    command = [*_BARE[client], "--model", MODELS[client].partition("/")[2]]
    for n in range(TASKS):
        began = time.perf_counter()
        subprocess.run(
            [*command, task.words.format(n + 1)],
            cwd=runs.shop.path,
            env=runs.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
        samples.agents.append(time.perf_counter() - began)
    samples.sizes += _take_sizes(runs.model, task)


def _compare(model, bridge, client, task):
    ours, bare = _Samples(), _Samples()
    for _ in range(ROUNDS):
        with _shop(model, bridge) as runs:
            _in_a_run(runs, client, task, ours)
            _bare(runs, client, task, bare)
    subject, median = f"{TITLES[client]}, a task of {task.name}", statistics.median
    size, bare_size, bare_seconds = median(ours.sizes), median(bare.sizes), median(bare.agents)
    baseline = f"{size:,.0f} B, and {bare_size:,.0f} B bare"
    yield Figure(f"{subject}: the size of its requests", size / bare_size, "times", baseline, 1.15)
    for name, times in (
        ("from being given to being handed in", ours.agents),
        ("what it adds to a run", ours.intervals),
    ):
        baseline = (
            f"{median(times):.2f} s (the slowest: {max(times):.2f} s), "
            f"and {bare_seconds:.2f} s bare"
        )
        yield Figure(f"{subject}: {name}", median(times) - bare_seconds, "s more", baseline, 1)
    yield Figure(f"{subject}: the run's own start and end", median(ours.rests), "s")


def _halts(model, bridge, client):
    """Halt an agent several times, while it and a subagent are each in the middle of a reply."""
    unfinished, open_requests = Unfinished("Half of"), []

    def answer(request):
        if task_of(request) and not delegated:
            delegated.append(request)
            return ToolCall("subagent", prompt="Look around.", run_in_background=True)
        open_requests.append(request)
        return unfinished

    delegated, times = [], []
    with ExitStack() as stack:
        stack.callback(unfinished.over.set)
        runs = stack.enter_context(_shop(model, bridge))
        runs.write_plan("Look around")
        model.script(lambda request: True, answer)
        runs.start(*_options(client))
        model.wait_for(task_of)
        portal = stack.enter_context(start_blocking_portal())
        hub = app.open_hub(Settings(home=runs.root / "home"))
        person = Call(stack.enter_context(portal.wrap_async_context_manager(hub)))
        for n in range(HALTS):
            if n:
                delegated.clear()
                open_requests.clear()
                portal.call(controls.set_state, person, "active", "all")
            eventually(lambda: {bool(task_of(each)) for each in open_requests} == {True, False})
            began = time.perf_counter()
            said = portal.call(partial(controls.set_state, person, "paused", "all", halt=True))
            times.append((time.perf_counter() - began) * 1000)
            assert said.splitlines() == ["Halted everything.", "1 session is stopped."], said
    name = f"{TITLES[client]}: confirming a halt in mid-request, with a subagent, at worst"
    return Figure(name, max(times), "ms", f"median {statistics.median(times):.0f} ms", 1000)


def measure(scratch):
    if not (PROGRAMS / "codex").exists():
        raise SystemExit(
            "Claude Code and Codex are not installed. `make setup` does that, with npm."
        )
    with ScriptedModel() as model, Bridge(model) as bridge, ExitStack() as stack:
        stack.callback(bridge.shutdown)
        for client in _BARE:
            for task in _KINDS:
                yield from _compare(model, bridge, client, task)
            yield _halts(model, bridge, client)
