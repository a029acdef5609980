"""Asking the operating system whether a process still runs."""

import os
import platform
import time
import zlib
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import psutil

from dsh_switchboard.core import machine
from dsh_switchboard.core.clock import SECOND_MS

_ANSWER_KEPT_SECONDS = 0.05


@cache
def space() -> str:
    """Names the place in which our process ids mean something. A container is one of its own."""
    if psutil.LINUX:
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
            return f"{platform.node()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    return machine.hardware_id() or platform.node()


def is_earlier_boot(other: str) -> bool:
    """Whether that space was this machine's before it was restarted."""
    their_host, *their_ids = other.split(" ")
    our_host, *our_ids = space().split(" ")
    # The first id is that of the boot. Only Linux has one.
    return their_host == our_host and their_ids[:1] != our_ids[:1]


def born(pid: int) -> int | None:
    """A stamp that tells a process from later ones with its id. None if it is not running."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        if psutil.MACOS:
            # There psutil shifts start times whenever the clock is set, so the program must do.
            return zlib.crc32(os.fsencode(process.exe()))
        # Linux counts from the boot, whose time of day moves whenever the clock is set.
        origin = psutil.boot_time() if psutil.LINUX else 0
        return round((process.create_time() - origin) * SECOND_MS)
    except psutil.Error:
        return None


def is_running(pid: int, stamp: int | None) -> bool:
    if stamp is None:
        return False
    return stamp == _cached_born(pid, time.monotonic() // _ANSWER_KEPT_SECONDS)


@lru_cache(maxsize=256)
def _cached_born(pid: int, time_slot: float) -> int | None:
    """One send asks several times, while every other writer waits."""
    return born(pid)
