"""The changes that are in a branch's merge queue now, each waiting for its order.

`speculation` gives the orders. Nothing here is stored: after a kill the changes join again, and
find the results of their checks remembered.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Self
from weakref import WeakValueDictionary

import anyio

from dsh_switchboard.services.landing import speculation
from dsh_switchboard.services.landing.speculation import Order


@dataclass(frozen=True)
class Tip:
    """A commit that the branch is at or may come to, with its tree."""

    commit: str
    tree: str


@dataclass(eq=False)
class Entry(speculation.Entry):
    candidate: Tip | None = None
    failures: set[str] | None = None
    """What its checks have found, as soon as they are over. `result` may follow a little later."""
    order: Order = field(default=Order("wait"))
    scope: anyio.CancelScope | None = None
    """The scope in which it is carrying out its order."""


class Line:
    _of_branch: WeakValueDictionary[str, Self] = WeakValueDictionary()

    def __init__(self) -> None:
        self.moving = anyio.Lock()
        """The lock to hold while asking git for the branch's head, and while moving that."""
        self.head: Tip | None = None
        self.window = 1
        self._entries: list[Entry] = []
        self._changed = anyio.Event()

    @classmethod
    def of(cls, branch_id: str) -> Self:
        """Return a branch's line, which lasts for as long as anything in this process uses it."""
        return cls._of_branch.setdefault(branch_id, cls())

    @contextmanager
    def joined(self) -> Iterator[Entry]:
        """Give a change the last place. It has no order until the next `update`."""
        entry = Entry()
        self._entries.append(entry)
        try:
            yield entry
        finally:
            self.remove(entry)
            self.update()

    def remove(self, entry: Entry) -> None:
        if entry in self._entries:
            self._entries.remove(entry)

    def update(self) -> None:
        """Work out the orders anew, and stop whatever is being done for one that has lapsed."""
        if self.head:
            orders = speculation.orders(self._entries, self.head.tree, self.window)
            for entry, order in zip(self._entries, orders, strict=True):
                if entry.scope and order.parent != entry.order.parent:
                    entry.scope.cancel()
                entry.order = order
        self._changed.set()
        self._changed = anyio.Event()

    @property
    def is_checking(self) -> bool:
        return any(each.order.step in ("merge", "check") for each in self._entries)

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()

    @contextmanager
    def carrying_out(self, entry: Entry) -> Iterator[None]:
        """Run a block for as long as an entry's order is on top of the same tree."""
        try:
            with anyio.CancelScope() as entry.scope:
                yield
        finally:
            entry.scope = None
            self.update()

    def below(self, entry: Entry) -> list[Tip]:
        """Return the head, and then the candidates that an entry's present order builds on."""
        assert self.head
        ahead = self._entries[: self._entries.index(entry)]
        candidates = (each.candidate for each in ahead if each.result != "failed")
        return [self.head, *filter(None, candidates)]

    def next_on(self, entry: Entry) -> Entry | None:
        """Return the change that is merged right on top of an entry's candidate, if any is."""
        behind = self._entries[self._entries.index(entry) + 1 :]
        return next((each for each in behind if each.tree and each.parent == entry.tree), None)
