"""Halts, resumes, prompts, restarts and kills in a seeded random order, in real dsh."""

import os
import random
import signal

import pytest

from dsh_switchboard.harness.driver import eventually
from tests.support.cli import Cli
from tests.support.halts import QUESTION, Toil

MOVES = 14


class Night:
    """Two sessions that work without end, and what each should have been told by now."""

    def __init__(self, dsh, model, chance):
        self.dsh, self.model, self.chance = dsh, model, chance
        self.cli, self.workers = Cli(dsh.environment()), [dsh.session(), dsh.session()]
        self.toil = Toil(model, *self.workers)
        self.halts, self.lost, self.quiet_from = set(), set(), {}
        self.carry_ons = dict.fromkeys(self.workers, 0)

    def is_held(self, worker):
        return bool(self.halts & {"all", worker.id})

    def goes_on(self, worker):
        made = len(self.model.requests(worker.id))
        eventually(lambda: len(self.model.requests(worker.id)) > made + 1)

    def halt(self):
        target = self.chance.choice(["all", "all", *(each.id for each in self.workers)])
        eventually(lambda: self.cli.run("pause", target, "--halt").returncode == 0)
        self.halts.add(target)
        free = sum(not self.is_held(each) for each in self.workers)
        eventually(lambda: f" {free} running)" in self.cli.ok("status"))
        for worker in filter(self.is_held, self.workers):
            self.quiet_from.setdefault(worker, len(self.model.requests(worker.id)))

    def resume(self):
        if not self.halts:
            return self.halt()
        target = self.chance.choice(sorted(self.halts, key=self._order))
        self.halts.remove(target)
        freed = [each for each in self.quiet_from if not self.is_held(each)]
        self.check()
        self.cli.ok("resume", target)
        for worker in freed:
            del self.quiet_from[worker]
            self.carry_ons[worker] += worker in self.lost
            self.lost.discard(worker)
            self.goes_on(worker)
        return None

    def _order(self, target):
        return ["all", *(each.id for each in self.workers)].index(target)

    def prompt(self):
        for worker in self.chance.sample([*self.quiet_from], min(len(self.quiet_from), 1)):
            worker.prompt(QUESTION)
            self.lost.add(worker)

    def restart(self):
        os.kill(self.dsh.pid, self.chance.choice([signal.SIGKILL, signal.SIGTERM]))
        eventually(lambda: not self.dsh.running)
        self.dsh.start()
        self.lost |= self.quiet_from.keys()
        for worker in self.workers:
            if not self.is_held(worker):  # No halt stopped it, so nothing is owed to it.
                worker.prompt("Work", wait=False)
                self.goes_on(worker)

    def kill_the_sidecar(self):
        sidecar = self.dsh.sidecar_pid()
        os.kill(sidecar, signal.SIGKILL)
        eventually(lambda: self.dsh.sidecar_pid() != sidecar)

    def check(self):
        for worker, made in self.quiet_from.items():
            assert all(QUESTION in each.inputs for each in self.model.requests(worker.id)[made:])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_no_request_passes_a_halt_and_each_session_goes_on_once(spare_dsh, model, seed):
    chance = random.Random(seed)
    night = Night(spare_dsh, model, chance)
    moves = [night.halt, night.resume, night.prompt, night.restart, night.kill_the_sidecar]

    for move in [night.halt, *chance.choices(moves, weights=[3, 2, 3, 2, 1], k=MOVES)]:
        move()
        night.check()
    while night.halts:
        night.resume()

    def told():
        return {each: sum("Carry on" in text for text in each.history()) for each in night.workers}

    eventually(lambda: sum(told().values()) >= sum(night.carry_ons.values()))
    night.toil.finish()
    for worker in night.workers:
        worker.wait_idle()
    assert told() == night.carry_ons
