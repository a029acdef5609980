"""The merge queue's window: how many runs of a branch's checks may go on at once.

Some suites cannot run side by side, as when they listen on a fixed port, and nobody must be blamed
for that. So until two runs have been seen to pass in step with each other, a run whose failure
would count waits until it is alone.
"""

import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple, Self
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
# Two runs are in step if their starts are at most this share of their length apart. Any others may
# have passed only because they did not need a port or a database at the same moment.
_SHARE_APART = 0.1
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
    about: str = ""
    """A hash of the checks and the setup for which the rest holds."""
    runs_side_by_side: bool = False
    clashes: int = 0
    """The number of runs that have failed beside others, and then passed alone."""


Sharing = Literal["always", "if-safe", "never"]
"""When a run may go on beside others. With `if-safe`, once the checks are known to allow that."""


class Span(NamedTuple):
    """When one command ran."""

    seconds: float
    began: float
    command: str


@dataclass(eq=False)
class Place:
    """One run's place in the window."""

    sharing: Sharing
    number: int = 0
    """The number of the clean copy that is the run's to use, counted from 1."""
    is_alone: bool = False
    was_crowded: bool = False
    """Whether any other run has gone on at the same time."""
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
        self._passes: deque[Span] = deque(maxlen=WINDOW_LIMIT)

    @classmethod
    def of(cls, branch: Branch) -> Self:
        """Return a branch's window, which all that check for it in this process share."""
        window = cls._of_pool.get(branch.pool) or cls._of_pool.setdefault(branch.pool, cls(branch))
        window._largest = branch.window or window._largest
        return window

    @property
    def size(self) -> int:
        if self._state.clashes >= _CLASHES_AT_MOST:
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

    def use_for(self, about: str) -> None:
        """Forget what is known about sharing, if that was for other checks or another setup."""
        if about != self._state.about:
            self._passes.clear()
            self._change(about=about, runs_side_by_side=False, clashes=0)

    def note_recovery(self, *, was_alone: bool) -> None:
        """Record that a run has passed after it had failed beside others, which may be why."""
        self._change(runs_side_by_side=False, clashes=self._state.clashes + was_alone)

    def note_clash(self) -> None:
        """Record that a run has been kept from a port or a database, and has then passed."""
        self._change(runs_side_by_side=False, clashes=_CLASHES_AT_MOST)

    def note_pass(self, span: Span) -> None:
        """Record that a run has passed, with the longest of the branch's own commands in it."""
        for other in self._passes:
            allowed = min(span.seconds, other.seconds) * _SHARE_APART
            is_in_step = other.command == span.command and abs(other.began - span.began) <= allowed
            if is_in_step and self._state.clashes < _CLASHES_AT_MOST:
                self._change(runs_side_by_side=True, clashes=0)
        self._passes.append(span)

    @asynccontextmanager
    async def place(self, sharing: Sharing) -> AsyncIterator[Place]:
        """Wait for room, and keep it for the length of a block."""
        place = Place(sharing)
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
        for place in sorted(self._waiting, key=lambda each: each.sharing == "always"):
            is_safe = place.sharing == "if-safe" and self.runs_side_by_side
            place.is_alone = not (place.sharing == "always" or is_safe)
            must_wait = self._running and any(each.is_alone for each in (place, *self._running))
            if must_wait or len(self._running) >= self.size:
                return
            # The lowest free copy is taken, so that no more are made and set up than are needed.
            in_use = {each.number for each in self._running}
            place.number = next(number for number in count(1) if number not in in_use)
            for other in self._running:
                other.was_crowded = place.was_crowded = True
            self._waiting.remove(place)
            self._running.append(place)
            place.admitted.set()
