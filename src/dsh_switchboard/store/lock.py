"""A lock between processes that serves them in turn, so that no writer of SQLite starves."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.language import _

WAIT_SECONDS = 10
_POLL_SECONDS = 0.0002


class FairLock:
    """Two file locks in series, for use by one thread at a time in each process.

    A process first takes the turnstile, and holds it while it waits for the real lock. So a busy
    process cannot take the real lock straight back while others wait for it. The operating system
    frees both locks when a process dies.
    """

    def __init__(self, path: Path) -> None:
        self._turnstile_path = f"{path}.next"
        self._lock = _open(f"{path}.lock")
        self._turnstile = _open(self._turnstile_path)

    @contextmanager
    def held(self) -> Iterator[None]:
        # The library is slow to import, and a command that only reads seldom takes the lock.
        from filelock import lock_descriptor, unlock_descriptor

        deadline = time.monotonic() + WAIT_SECONDS
        if not lock_descriptor(self._turnstile, blocking=False):
            self._wait_for_turnstile()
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

    def _wait_for_turnstile(self) -> None:
        """Wait for the turnstile, or refuse after `WAIT_SECONDS`.

        A blocking lock serves its waiters in order but has no timeout, so a thread does the
        waiting.
        """
        descriptor = self._turnstile
        served = Future[None]()
        threading.Thread(target=_wait_for, args=(descriptor, served), daemon=True).start()
        try:
            served.result(WAIT_SECONDS)
        except TimeoutError:
            # The thread cannot be stopped. It keeps the old descriptor, whose closing releases
            # the turnstile as soon as the thread gets it.
            self._turnstile = _open(self._turnstile_path)
            served.add_done_callback(lambda _served: os.close(descriptor))
            raise _busy() from None

    def close(self) -> None:
        os.close(self._lock)
        os.close(self._turnstile)


def _open(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def _wait_for(descriptor: int, served: Future[None]) -> None:
    if sys.platform == "win32":
        from filelock import lock_descriptor

        lock_descriptor(descriptor, poll_interval=0.002)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)
    served.set_result(None)


def _busy() -> Refusal:
    message = _("Another process has held the store for {seconds} s.", seconds=WAIT_SECONDS)
    return Refusal("store-busy", _("{message} Nothing was stored; try again.", message=message))
