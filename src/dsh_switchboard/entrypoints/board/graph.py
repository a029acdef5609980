"""Lays a team's tasks out from left to right, each to the right of all that it depends on."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import accumulate
from statistics import mean

from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams.views import TaskRow

HEIGHT = 46
_NARROWEST, _GAP, _ROW = 190, 44, HEIGHT + 14
_LETTER, _MARGINS = 7, 20


@dataclass(frozen=True)
class Node:
    task: TaskRow
    x: int
    y: int
    title: str


@dataclass(frozen=True)
class Drawing:
    nodes: list[Node]
    edges: list[str]
    """SVG paths."""
    width: int
    height: int
    box: tuple[int, int]


def look_of(task: TaskRow) -> str:
    if task.stalled and task.cause != "dependency-failed":
        return "stalled"
    return task.cause if task.cause in ("checking", "in-review", "merging") else task.status


def caption(task: TaskRow) -> str:
    return f"{_(look_of(task))} · {task.assignee or _('anyone')}"


def _widths(text: str) -> list[int]:
    """After each character, in pixels. A Chinese one is as wide as two letters."""
    wide = (unicodedata.east_asian_width(each) in "WF" for each in text)
    return list(accumulate(_LETTER * (1 + each) for each in wide))


def _fit(text: str, width: int) -> str:
    """SVG text does not wrap."""
    kept = sum(each <= width - _MARGINS for each in _widths(text))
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
    width = max(_NARROWEST, *(_widths(caption(task))[-1] + _MARGINS for task in tasks))
    for column in sorted(columns):
        # Near the tasks that it depends on, which keeps most edges from crossing.
        order = sorted(
            columns[column], key=lambda t: mean([nodes[n].y for n in needs[t.id]] or [0])
        )
        for row, task in enumerate(order):
            nodes[task.id] = Node(
                task,
                2 + column * (width + _GAP),
                8 + row * _ROW,
                _fit(f"{task.id} {task.title}", width),
            )
    return Drawing(
        nodes=list(nodes.values()),
        edges=[_edge(nodes[start], nodes[end], width) for end in needs for start in needs[end]],
        width=max(node.x for node in nodes.values()) + width + 2,
        height=max(node.y for node in nodes.values()) + HEIGHT + 2,
        box=(width, HEIGHT),
    )


def _curve(x: int, y: int, to_y: int) -> str:
    return f"C{x + _GAP // 2} {y} {x + _GAP // 2} {to_y} {x + _GAP} {to_y}"


def _edge(start: Node, end: Node, width: int) -> str:
    """One that passes a column runs between two rows, so that it goes behind no task."""
    x, y, to_y = start.x + width, start.y + HEIGHT // 2, end.y + HEIGHT // 2
    if end.x - x == _GAP:
        return f"M{x} {y}{_curve(x, y, to_y)}"
    lane = end.y - (_ROW - HEIGHT) // 2
    return f"M{x} {y}{_curve(x, y, lane)}H{end.x - _GAP}{_curve(end.x - _GAP, lane, to_y)}"
