"""Lays a team's tasks out as a graph for the board, which draws it in SVG.

Each task is a box, in a column to the right of every task that it depends on. Sizes are in pixels.
"""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import accumulate
from statistics import mean

from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams.diagnosis.task_states import TaskState

HEIGHT = 46
_NARROWEST_BOX = 190
_WIDEST_BOX = 260  # This fits a phone.
_COLUMN_GAP = 44
_ROW_HEIGHT = HEIGHT + 14
_LETTER_WIDTH = 7
_TEXT_MARGINS = 20
_MARGIN = 2
_TOP_MARGIN = 8


@dataclass(frozen=True)
class Node:
    """A task's box: its top left corner, and its two lines as cut to fit."""

    state: TaskState
    x: int
    y: int
    title: str
    caption: str


@dataclass(frozen=True)
class Drawing:
    """The whole graph, and its size."""

    nodes: list[Node]
    edges: list[str]
    """An SVG path for each dependency."""
    width: int
    height: int
    box: tuple[int, int]
    """The width and height of every task's box."""


def _running_widths(text: str) -> list[int]:
    """Return the width of the text up to each character. A Chinese one counts as two letters."""
    wide_or_full_width = ("W", "F")
    letters = (
        2 if unicodedata.east_asian_width(each) in wide_or_full_width else 1 for each in text
    )
    return list(accumulate(_LETTER_WIDTH * count for count in letters))


def _fit(text: str, width: int) -> str:
    """Cut a text to fit a box of this width, since SVG text does not wrap."""
    characters_that_fit = sum(each <= width - _TEXT_MARGINS for each in _running_widths(text))
    return text if characters_that_fit == len(text) else text[: characters_that_fit - 1] + "…"


def _caption(state: TaskState) -> str:
    return f"{_(state.word)} · {state.holder or _('anyone')}"


def draw(states: list[TaskState]) -> Drawing:
    """Lay out one or more tasks. A dependency on a task that is not among them is left out."""
    numbers = {each.task.number for each in states}
    needs = {each.task.number: [it for it in each.needs if it in numbers] for each in states}
    depth: dict[int, int] = {}
    for number in TopologicalSorter(needs).static_order():
        depth[number] = max((depth[each] + 1 for each in needs[number]), default=0)
    columns: defaultdict[int, list[TaskState]] = defaultdict(list)
    for state in states:
        columns[depth[state.task.number]].append(state)

    nodes: dict[int, Node] = {}
    widest_caption = max(_running_widths(_caption(each))[-1] for each in states)
    width = min(max(_NARROWEST_BOX, widest_caption + _TEXT_MARGINS), _WIDEST_BOX)

    def mean_y_of_dependencies(state: TaskState) -> float:
        return mean([nodes[each].y for each in needs[state.task.number]] or [0])

    for column in sorted(columns):
        # A task goes near those that it depends on, which keeps most edges from crossing.
        order = sorted(columns[column], key=mean_y_of_dependencies)
        for row, state in enumerate(order):
            nodes[state.task.number] = Node(
                state,
                x=_MARGIN + column * (width + _COLUMN_GAP),
                y=_TOP_MARGIN + row * _ROW_HEIGHT,
                title=_fit(f"{state.task.id} {state.task.title}", width),
                caption=_fit(_caption(state), width),
            )
    return Drawing(
        nodes=list(nodes.values()),
        edges=[_edge(nodes[start], nodes[end], width) for end in needs for start in needs[end]],
        width=max(node.x for node in nodes.values()) + width + _MARGIN,
        height=max(node.y for node in nodes.values()) + HEIGHT + _MARGIN,
        box=(width, HEIGHT),
    )


def _curve(x: int, y: int, to_y: int) -> str:
    """Return the SVG curve that crosses the gap between two columns, from height `y` to `to_y`."""
    return f"C{x + _COLUMN_GAP // 2} {y} {x + _COLUMN_GAP // 2} {to_y} {x + _COLUMN_GAP} {to_y}"


def _edge(start: Node, end: Node, width: int) -> str:
    """Return the SVG path from one box to another.

    An edge that must pass a column runs between two rows, so that it goes behind no box.
    """
    x = start.x + width
    y = start.y + HEIGHT // 2
    to_y = end.y + HEIGHT // 2
    # In an SVG path, `M` moves to a point and `H` draws a horizontal line.
    is_next_column = end.x - x == _COLUMN_GAP
    if is_next_column:
        return f"M{x} {y}{_curve(x, y, to_y)}"
    between_rows = end.y - (_ROW_HEIGHT - HEIGHT) // 2
    last_gap = end.x - _COLUMN_GAP
    return f"M{x} {y}{_curve(x, y, between_rows)}H{last_gap}{_curve(last_gap, between_rows, to_y)}"
