"""A fair lock between processes."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

from dsh_switchboard.core.errors import Refusal

WAIT_SECONDS = 10
_POLL_SECONDS = 0.0002


class FairLock:
    """Two file locks in series, for one thread at a time in each process.

    Whoever holds the turnstile is next, so a busy process cannot take the lock straight back
    while others are waiting for it. The system frees both when a process dies.
    """

    def __init__(self, path: Path) -> None:
        self._turnstile_path = f"{path}.next"
        self._lock = _open(f"{path}.lock")
        self._turnstile = _open(self._turnstile_path)

    @contextmanager
    def held(self) -> Iterator[None]:
        deadline = time.monotonic() + WAIT_SECONDS
        if not lock_descriptor(self._turnstile, blocking=False):
            self._stand_in_line()
        try:
            while not lock_descriptor(self._lock, blocking=False):
                if time.monotonic() > deadline:
                    raise _busy()
                time.sleep(_POLL_SECONDS)
        finally:
            unlock_descriptor(self._turnstile)
        try:
            yield
        finally:
            unlock_descriptor(self._lock)

    def _stand_in_line(self) -> None:
        """The system's own queue is in order, but has no timeout. So a thread stands in it."""
        place, served = self._turnstile, Future[None]()
        threading.Thread(target=_wait_for, args=(place, served), daemon=True).start()
        try:
            served.result(WAIT_SECONDS)
        except TimeoutError:
            self._turnstile = _open(self._turnstile_path)
            served.add_done_callback(lambda _: os.close(place))
            raise _busy() from None

    def close(self) -> None:
        os.close(self._lock)
        os.close(self._turnstile)


def _open(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def _wait_for(descriptor: int, served: Future[None]) -> None:
    if sys.platform == "win32":
        lock_descriptor(descriptor, poll_interval=0.002)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)
    served.set_result(None)


def _busy() -> Refusal:
    message = f"Another process has held the store for {WAIT_SECONDS} s."
    return Refusal("store-busy", f"{message} Nothing was stored; try again.")
