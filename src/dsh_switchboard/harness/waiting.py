"""Waits for a condition by checking it repeatedly, until a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

DEADLINE_SECONDS = 60.0
"""How long a wait lasts by default. It only catches hangs, so it allows for a busy machine."""
_LONGEST_PAUSE_SECONDS = 1.0


def eventually(probe: Callable[[], T | None], seconds: float = DEADLINE_SECONDS) -> T:
    """Call `probe` until it returns a true value, and return that value, or raise TimeoutError.

    A slow probe is called less often, to leave the processor to the work being waited for.
    """
    deadline = time.monotonic() + seconds
    pause = 0.01
    while True:
        began = time.monotonic()
        if found := probe():
            return found
        ended = time.monotonic()
        if ended > deadline:
            name = getattr(probe, "__qualname__", probe)
            raise TimeoutError(f"{name} still gave {found!r} after {seconds:g} s")
        rest = min(3 * (ended - began), _LONGEST_PAUSE_SECONDS)
        time.sleep(max(pause, rest))
        pause = min(pause * 1.5, 0.2)
