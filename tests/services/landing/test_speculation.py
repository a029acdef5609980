"""The merge queue's pure core, driven through random orders of events."""

from dataclasses import dataclass
from random import Random

import pytest

from dsh_switchboard.services.landing.speculation import Entry, orders

TASKS = "abcdefgh"


@dataclass(eq=False)
class Task(Entry):
    name: str = ""


class Simulation:
    """A tree is the letters of the changes in it. A capital is a commit of the person's."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.window = random.randint(1, 5)
        self.broken = set(random.sample(TASKS, random.randint(0, 3)))
        self.failing_together = set(random.sample(TASKS, 2))
        self.conflicting = set(random.sample(TASKS, 2))
        self.head, self.to_come, self.entries = "0", list(TASKS), []
        self.passed, self.checked = set(), []
        self.landed, self.sent_back, self.cancelled = [], [], []

    def is_good(self, tree):
        return self.broken.isdisjoint(tree) and not self.failing_together <= set(tree)

    def due(self):
        found = orders(self.entries, self.head, self.window)
        return [
            (task, order)
            for task, order in zip(self.entries, found, strict=True)
            if order.step != "wait"
        ]

    def carry_out(self, task, order):
        if order.step == "merge":
            tree = order.parent + task.name
            has_conflict = self.conflicting <= set(tree)
            task.parent, task.tree = order.parent, None if has_conflict else tree
            task.result = "failed" if has_conflict else None
        elif order.step == "check":
            assert task.tree == order.parent + task.name
            if task.tree not in self.passed:
                self.checked.append(task.tree)
            if self.is_good(task.tree):
                self.passed.add(task.tree)
            task.result = "passed" if task.tree in self.passed else "failed"
        else:
            assert task.parent == self.head
            self.entries.remove(task)
            if order.step == "land":
                assert task.tree in self.passed
                self.head = task.tree
                self.landed.append(task.name)
            else:
                tree = self.head + task.name
                assert not self.is_good(tree) or self.conflicting <= set(tree)
                self.sent_back.append(task.name)

    def disturb(self):
        event = self.random.choice(["cancel", "kill", "commit", "resize"])
        if event == "cancel" and self.entries:
            self.cancelled.append(self.entries.pop(self.random.randrange(len(self.entries))).name)
        elif event == "kill":
            self.entries = [Task(name=each.name) for each in self.entries]
        elif event == "commit":
            self.head += "P"
        elif event == "resize":
            self.window = self.random.randint(1, 5)

    def run(self, disturbances):
        while self.to_come or self.entries:
            due = self.due()
            assert due or not self.entries, "The queue is stuck."
            if disturbances and self.random.random() < 0.15:
                disturbances -= 1
                self.disturb()
            elif self.to_come and (not due or self.random.random() < 0.5):
                self.entries.append(Task(name=self.to_come.pop(0)))
            else:
                self.carry_out(*self.random.choice(due))
            yield


@pytest.mark.parametrize("disturbances", [0, 3, 20])
def test_each_task_ends_once_and_only_a_tree_that_has_passed_lands(disturbances):
    for seed in range(400):
        queue = Simulation(seed)
        for _ in queue.run(disturbances):
            assert queue.is_good(queue.head), seed

        assert sorted(queue.landed + queue.sent_back + queue.cancelled) == list(TASKS), seed
        assert list(queue.head[1:].replace("P", "")) == queue.landed == sorted(queue.landed), seed
        passes = [tree for tree in queue.checked if queue.is_good(tree)]
        assert len(passes) == len(set(passes)), seed


def test_no_more_are_under_way_than_the_window_has_room_for():
    for seed in range(200):
        queue = Simulation(seed)
        for _ in queue.run(disturbances=0):
            steps = [order.step for _task, order in queue.due()]
            assert steps.count("check") + steps.count("merge") <= queue.window, seed


def test_with_no_failure_each_task_is_checked_once_and_the_window_is_used():
    queue = Simulation(1)
    queue.window, queue.broken = 3, set()
    queue.conflicting = queue.failing_together = {"none"}
    queue.entries, queue.to_come = [Task(name=name) for name in TASKS], []
    while merges := [each for each in queue.due() if each[1].step == "merge"]:
        queue.carry_out(*merges[0])

    assert [task.tree for task, _order in queue.due()] == ["0a", "0ab", "0abc"]
    list(queue.run(disturbances=0))
    assert len(queue.checked) == len(queue.landed) == len(TASKS)
