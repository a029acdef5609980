"""Keeps the threads of a worker on one core, on Linux.

Each transaction hops to a thread and back, and only one thread at a time can run Python. Threads on
different cores keep waking each other to hand over that right, which takes a fifth of their time.
"""

import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

_CORES = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []

# A child inherits its parent's cores, and these tests need processes that run side by side.
_ON_ALL_CORES = (
    "tests/clients/",
    "tests/contract/",
    "tests/dsh/",
    "tests/entrypoints/mcp/",
    "tests/store/",
)


def _move_threads(cores):
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):  # The thread has just ended.
            os.sched_setaffinity(int(thread.name), cores)


@contextmanager
def _running_on(cores):
    before = os.sched_getaffinity(0)
    _move_threads(cores)
    try:
        yield
    finally:
        _move_threads(before)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Run a test on the worker's own core, if there are workers for all the cores."""
    worker = getattr(item.config, "workerinput", {"workercount": 0})
    if not 1 < len(_CORES) <= worker["workercount"] or item.nodeid.startswith(_ON_ALL_CORES):
        return (yield)
    number = int(worker["workerid"].removeprefix("gw"))
    with _running_on([_CORES[number % len(_CORES)]]):
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef):
    """Set up a lasting fixture on all cores, so that no server which it starts has the limit."""
    if not _CORES or fixturedef.scope == "function":
        return (yield)
    with _running_on(_CORES):
        return (yield)
