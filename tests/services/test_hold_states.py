"""A state machine over holds in two processes: halts, resumes, prompts, restarts and kills."""

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from dsh_switchboard.admin import controls
from dsh_switchboard.services.holds import interruptions
from tests.support.state_machine import WorldMachine

PROJECTS = ["a", "a", "b"]
NODES = [0, 1, 1]
who = st.integers(0, 2)
targets = st.sampled_from(["all", "a", "b"]) | who


class Holds(WorldMachine):
    def __init__(self, new_database, empty_store):
        super().__init__(new_database, empty_store)
        self.do(self.world.add_node, "other")
        self.actors = [
            self.do(self.world.session, project=project, node=self.world.nodes[node])
            for project, node in zip(PROJECTS, NODES, strict=True)
        ]
        self.halts, self.lost, self.carry_ons = set(), set(), [0, 0, 0]

    def is_held(self, n):
        return bool(self.halts & {"all", PROJECTS[n], n})

    def set_state(self, state, target, **more):
        name = self.actors[target].id if isinstance(target, int) else target
        self.do(controls.set_state, self.world.person, state, name, **more)

    @rule(target_=targets)
    def halt(self, target_):
        self.set_state("paused", target_, halt=True)
        self.halts.add(target_)

    @rule(target_=targets)
    def resume(self, target_):
        self.set_state("active", target_)
        self.halts.discard(target_)
        for n in [n for n in self.lost if not self.is_held(n)]:
            self.lost.remove(n)
            self.carry_ons[n] += 1
            self.do(self.world.eventually, lambda n=n: self.actors[n].inbox)
            self.do(self.actors[n].step)

    @rule(n=who)
    def work(self, n):
        self.do(self.actors[n].load)
        self.do(self.actors[n].step)

    @rule(n=who)
    def prompt(self, n):
        actor = self.actors[n]
        self.do(actor.load)
        self.lost |= {n} if self.is_held(n) and actor.state.running else set()
        self.do(actor.prompt)
        self.do(actor.turn)

    @rule(node=st.integers(0, 1))
    def kill_the_host(self, node):
        here = (n for n, each in enumerate(self.actors) if NODES[n] == node and each.state.running)
        self.lost |= set(filter(self.is_held, here))
        self.do(self.world.nodes[node].restart)

    @rule()
    def restart_the_sidecars(self):
        self.do(self.world.configure)

    @invariant()
    def each_host_holds_exactly_the_halted_and_each_is_told_once(self):
        for n, actor in enumerate(self.actors):
            assert not actor.state.host or actor.node.dsh.holds.is_held(actor.id) == self.is_held(n)
            told = [text for text in actor.history + actor.inbox if "Carry on" in text]
            assert len(told) == self.carry_ons[n]

    def teardown(self):
        with self.stack:
            for target in sorted(self.halts, key=str):
                self.resume(target)
            self.each_host_holds_exactly_the_halted_and_each_is_told_once()
            assert self.do(self.world.store.read, interruptions.everything) == {}


@pytest.mark.slow_on_server
def test_hosts_hold_exactly_the_halted_whatever_the_order_of_events(run_machine):
    run_machine(Holds, settings(max_examples=15, stateful_step_count=25))
