"""Waiting on a condition, with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

DEADLINE_SECONDS = 60.0


def eventually(probe: Callable[[], T | None], seconds: float = DEADLINE_SECONDS) -> T:
    """Call `probe` until it gives something true, and return that."""
    deadline = time.monotonic() + seconds
    pause = 0.01
    while not (found := probe()):
        if time.monotonic() > deadline:
            name = getattr(probe, "__qualname__", probe)
            raise TimeoutError(f"{name} still gave {found!r} after {seconds:g} s")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return found
