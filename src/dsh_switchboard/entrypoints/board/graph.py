"""Lays a team's tasks out from left to right, each to the right of all that it depends on."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import accumulate
from statistics import mean

from dsh_switchboard.features.teams.views import TaskRow

WIDTH, HEIGHT = 176, 46
_COLUMN, _ROW = WIDTH + 44, HEIGHT + 10
_LETTERS = 24


@dataclass(frozen=True)
class Node:
    task: TaskRow
    x: int
    y: int

    @property
    def look(self) -> str:
        return "stalled" if self.task.stalled else self.task.status

    @property
    def lines(self) -> tuple[str, str]:
        state = self.look.replace("_", " ")
        return _fit(f"{self.task.id} {self.task.title}"), _fit(
            f"{state} · {self.task.assignee or 'anyone'}"
        )


@dataclass(frozen=True)
class Drawing:
    nodes: list[Node]
    edges: list[str]
    """SVG paths."""
    width: int
    height: int
    box: tuple[int, int] = (WIDTH, HEIGHT)


def _fit(text: str) -> str:
    """SVG text does not wrap, and a Chinese character is as wide as two letters."""
    widths = accumulate(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)
    kept = sum(width <= _LETTERS for width in widths)
    return text if kept == len(text) else text[: kept - 1] + "…"


def draw(tasks: list[TaskRow]) -> Drawing:
    by_id = {task.id: task for task in tasks}
    needs = {task.id: [each for each in task.dependencies if each in by_id] for task in tasks}
    depth: dict[str, int] = {}
    for task_id in TopologicalSorter(needs).static_order():
        depth[task_id] = max((depth[each] + 1 for each in needs[task_id]), default=0)
    columns: defaultdict[int, list[TaskRow]] = defaultdict(list)
    for task in tasks:
        columns[depth[task.id]].append(task)

    nodes: dict[str, Node] = {}
    for column in sorted(columns):
        # Near the tasks that it depends on, which keeps most edges from crossing.
        order = sorted(
            columns[column], key=lambda t: mean([nodes[n].y for n in needs[t.id]] or [0])
        )
        for row, task in enumerate(order):
            nodes[task.id] = Node(task, 1 + column * _COLUMN, 1 + row * _ROW)
    return Drawing(
        nodes=list(nodes.values()),
        edges=[_edge(nodes[start], nodes[end]) for end in needs for start in needs[end]],
        width=max(node.x for node in nodes.values()) + WIDTH + 1,
        height=max(node.y for node in nodes.values()) + HEIGHT + 1,
    )


def _edge(start: Node, end: Node) -> str:
    x, y, to_y = start.x + WIDTH, start.y + HEIGHT // 2, end.y + HEIGHT // 2
    middle = (x + end.x) // 2
    return f"M{x} {y}C{middle} {y} {middle} {to_y} {end.x} {to_y}"
