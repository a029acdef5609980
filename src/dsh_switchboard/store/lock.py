"""A fair lock between processes."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

from dsh_switchboard.core.errors import Refusal

WAIT_SECONDS = 10


class FairLock:
    """Two file locks in series, for one thread at a time in each process.

    Whoever holds the turnstile is next, so a busy process cannot take the lock straight back
    while others are waiting for it. The system frees both when a process dies.
    """

    def __init__(self, path: Path) -> None:
        self._lock = os.open(f"{path}.lock", os.O_RDWR | os.O_CREAT, 0o600)
        self._turnstile = os.open(f"{path}.next", os.O_RDWR | os.O_CREAT, 0o600)

    @contextmanager
    def held(self) -> Iterator[None]:
        deadline = time.monotonic() + WAIT_SECONDS
        _acquire(self._turnstile, deadline, poll_seconds=0.002)
        try:
            _acquire(self._lock, deadline, poll_seconds=0.0002)
        finally:
            unlock_descriptor(self._turnstile)
        try:
            yield
        finally:
            unlock_descriptor(self._lock)

    def close(self) -> None:
        os.close(self._lock)
        os.close(self._turnstile)


def _acquire(descriptor: int, deadline: float, poll_seconds: float) -> None:
    while not lock_descriptor(descriptor, blocking=False):
        if time.monotonic() > deadline:
            raise Refusal(
                "store-busy",
                f"Another process has held the store for {WAIT_SECONDS} s. "
                "Nothing was stored; try again.",
            )
        time.sleep(poll_seconds)
