"""Measures the CPU time of a sidecar with nothing to do, with an empty store and a large one."""

import time
from contextlib import closing

import psutil

from benchmarks import stores
from benchmarks.figure import Figure
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.harness.driver import Dsh
from dsh_switchboard.harness.model import ScriptedModel
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.engine import dialect_for

MESSAGES = 1_000_000
SESSIONS = 10_000
SECONDS = 60
# For this long after a change, a sidecar looks for the next one more often.
_SETTLING_SECONDS = 15


def _fill(home):
    settings = Settings(home=home)
    with closing(dialect_for(settings)) as dialect, dialect.writing() as connection:
        tx = Transaction(connection, dialect, settings.machine_name)
        stores.add_history(tx, SESSIONS, MESSAGES)


def _sidecar_with_a_team(dsh):
    members = [{"memberId": "a", "role": "r", "prompt": "p"}]
    assert dsh.session().call("team_create", name="T", members=members)["ok"]
    return psutil.Process(dsh.sidecar_pid())


def _used(process):
    times = process.cpu_times()
    return times.user + times.system


def measure(scratch):
    with (
        ScriptedModel() as model,
        Dsh(model, scratch / "empty") as empty,
        Dsh(model, scratch / "large") as large,
    ):
        large.terminate()
        _fill(large.home)
        large.start()
        # Both are measured at once, so that any other load on the machine affects them alike.
        sidecars = [_sidecar_with_a_team(dsh) for dsh in (empty, large)]
        time.sleep(_SETTLING_SECONDS)
        before = [_used(each) for each in sidecars]
        time.sleep(SECONDS)
        few, many = (
            (_used(each) - start) / SECONDS * 100
            for each, start in zip(sidecars, before, strict=True)
        )
    name = "Sidecar when idle, with a million messages"
    yield Figure(name, many, "% of a core", f"empty store: {few:.2f}%", at_most=1)
    yield Figure("The same, against an empty store", many / few, "x", at_most=1.5)
