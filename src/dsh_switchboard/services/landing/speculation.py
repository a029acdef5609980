"""The merge queue's rule, as a pure function: which change is to do what, on top of which tree.

Each change is merged on top of those ahead of it, and checked there, before any of them has landed.
One that fails is left out of what those behind it build on. Its failure counts against it only once
all that it was built on has landed. Commits are known by their trees here, since a commit that is
signed or reworded as it lands is still what those behind it were checked with.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Step = Literal["wait", "merge", "check", "land", "leave"]
"""With `leave`, a change has failed on the branch's own head, and is to be judged on its own."""


@dataclass(eq=False)
class Entry:
    """A change in the queue, with what is known of it on top of one tree."""

    parent: str | None = None
    """The tree on top of which it was last merged."""
    tree: str | None = None
    """What that merge gave, or None if it has failed."""
    result: Literal["passed", "failed"] | None = None


class Order(NamedTuple):
    step: Step
    parent: str | None = None
    """The tree that the step is on top of."""


def orders(entries: Sequence[Entry], head: str, window: int) -> list[Order]:
    """Return the next step of each change. `window` is how many may be under way at once."""
    found = []
    tip: str | None = head  # This is None from the first change whose tree is not known yet.
    is_first, under_way = True, 0
    for entry in entries:
        if tip is None:
            found.append(Order("wait"))
        elif entry.parent != tip:
            found.append(Order("merge", tip) if under_way < window else Order("wait"))
            tip = None
        elif entry.result == "failed":
            found.append(Order("leave", tip) if is_first else Order("wait"))
        elif entry.result == "passed":
            found.append(Order("land", tip) if is_first else Order("wait"))
            tip, is_first = entry.tree, False
        else:
            found.append(Order("check", tip))
            tip, is_first, under_way = entry.tree, False, under_way + 1
    return found
