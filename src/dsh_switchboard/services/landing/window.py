"""The merge queue's window: how many runs of a branch's checks may go on at once.

Some suites cannot run side by side, as when they listen on a fixed port, and nobody must be blamed
for that. So until two runs have been seen to pass beside each other, a run whose failure would
count waits until it is alone.
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import anyio
import psutil

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.files import write_file
from dsh_switchboard.host.wire import Data
from dsh_switchboard.services.checks.limits import WINDOW_LIMIT
from dsh_switchboard.services.landing.branch import Branch

BYTES_FOR_EACH = 2 * 2**30
"""The free memory that one run of the checks is taken to need."""
_CLASHES_AT_MOST = 2
_CONTAINERS_LIMITS = Path("/sys/fs/cgroup")


def _limit_in(name: str) -> float:
    """Return a limit of the container that this is in, as a number or a quotient of two."""
    with suppress(OSError, ValueError):  # With no limit, the file is missing or says "max".
        amount, _, period = (_CONTAINERS_LIMITS / name).read_text(encoding="ascii").partition(" ")
        return int(amount) / int(period or 1)
    return float("inf")


def of_machine() -> int:
    """Return the window that this machine has the cores and the free memory for."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    free_bytes = min(psutil.virtual_memory().available, _limit_in("memory.max"))
    fitting = min(cores or 1, _limit_in("cpu.max"), free_bytes / BYTES_FOR_EACH, WINDOW_LIMIT)
    return max(int(fitting), 1)


class _Learnt(Data):
    """What has been found out about a branch's checks. It is kept in a file beside the copies."""

    shrunk_by: int = 0
    runs_side_by_side: bool = False
    clashes: int = 0


@dataclass(eq=False)
class Place:
    """One run's place in the window."""

    may_share: bool
    number: int = 0
    """The number of the clean copy that is the run's to use, counted from 1."""
    is_alone: bool = False
    was_crowded: bool = False
    """Whether any other run has gone on at the same time."""
    command: str | None = None
    twins: list[Self] = field(default_factory=list)
    """The runs that were in the same command at the same time."""
    has_passed: bool = False
    admitted: anyio.Event = field(default_factory=anyio.Event)


class Window:
    _of_pool: WeakValueDictionary[str, Self] = WeakValueDictionary()

    def __init__(self, branch: Branch) -> None:
        self._file = Path(branch.pool, "window.json")
        self._state = _Learnt()
        with suppress(OSError, ValueError):
            self._state = _Learnt.model_validate_json(self._file.read_bytes())
        self._largest = branch.window or of_machine()
        self._waiting: list[Place] = []
        self._running: list[Place] = []

    @classmethod
    def of(cls, branch: Branch) -> Self:
        """Return a branch's window, which all that check for it in this process share."""
        window = cls._of_pool.get(branch.pool) or cls._of_pool.setdefault(branch.pool, cls(branch))
        window._largest = branch.window or window._largest
        return window

    @property
    def size(self) -> int:
        if self._state.clashes >= _CLASHES_AT_MOST and not self.runs_side_by_side:
            return 1
        return max(self._largest - self._state.shrunk_by, 1)

    @property
    def runs_side_by_side(self) -> bool:
        """Whether the checks have been seen to pass beside themselves."""
        return self._state.runs_side_by_side

    def _change(self, **values: object) -> None:
        before, self._state = self._state, self._state.model_copy(update=values)
        if self._state != before:
            self._admit()
            if self._file.parent.is_dir():  # The branch may have been closed meanwhile.
                with suppress(Refusal):  # On a full disk, it is only learnt again after a restart.
                    write_file(self._file, self._state.model_dump_json())

    def note_failure(self) -> None:
        """Shrink, since a failure wastes the runs on top of it: by one, and then by a quarter."""
        smaller = self.size * 3 // 4 if self._state.shrunk_by else self.size - 1
        self._change(shrunk_by=self._largest - max(smaller, 1))

    def note_landing(self) -> None:
        shrunk_by = min(self._state.shrunk_by, self._largest - 1)
        self._change(shrunk_by=max(shrunk_by - 1, 0))

    def note_clash(self) -> None:
        """Record that a run has passed alone, after failing beside others."""
        self._change(clashes=self._state.clashes + 1)

    def note_command(self, place: Place, command: str | None) -> None:
        """Record which command a run is in now. None stands for one that no other run has."""
        place.command = command
        for other in self._running:
            if command is not None and other.command == command and other is not place:
                place.twins.append(other)
                other.twins.append(place)

    def note_pass(self, place: Place) -> None:
        place.has_passed = True
        if any(twin.has_passed for twin in place.twins):
            self._change(runs_side_by_side=True)

    @asynccontextmanager
    async def place(self, *, may_share: bool) -> AsyncIterator[Place]:
        """Wait for room. A run that `may_share` does not mind a failure that others have caused."""
        place = Place(may_share)
        self._waiting.append(place)
        try:
            self._admit()
            await place.admitted.wait()
            yield place
        finally:
            (self._running if place.admitted.is_set() else self._waiting).remove(place)
            self._admit()

    def _admit(self) -> None:
        # A run that decides a task's outcome goes before those that only get ahead.
        for place in sorted(self._waiting, key=lambda each: each.may_share):
            if len(self._running) >= self.size or any(each.is_alone for each in self._running):
                return
            place.is_alone = not (place.may_share or self.runs_side_by_side)
            if place.is_alone and self._running:
                continue
            # The lowest free copy is taken, so that no more are made and set up than are needed.
            in_use = {each.number for each in self._running}
            place.number = next(number for number in count(1) if number not in in_use)
            for other in self._running:
                other.was_crowded = place.was_crowded = True
            self._waiting.remove(place)
            self._running.append(place)
            place.admitted.set()
