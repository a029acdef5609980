"""Asks the operating system whether a process still runs, allowing for reused process ids."""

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
    """Return a name for the place in which this process's ids are valid.

    Two processes can check each other's ids only if this name is equal. On Linux it is the host
    name, the boot id and the pid namespace, so each container has its own.
    """
    if psutil.LINUX:
        with suppress(OSError):
            boot = Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii").strip()
            return f"{platform.node()} {boot} {Path('/proc/self/ns/pid').readlink()}"
    return machine.hardware_id() or platform.node()


def is_earlier_boot(other: str) -> bool:
    """Say whether another process's `space()` is this machine's from before a restart."""
    their_host, *their_ids = other.split(" ")
    our_host, *our_ids = space().split(" ")
    # The first id is that of the boot. Only Linux has one.
    return their_host == our_host and their_ids[:1] != our_ids[:1]


def born(pid: int) -> int | None:
    """Return a stamp that tells a process from later ones with its id, or None if none runs."""
    try:
        process = psutil.Process(pid)
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        if psutil.MACOS:
            # On macOS a start time shifts when the clock is set, so the program's path is used.
            return zlib.crc32(os.fsencode(process.exe()))
        # On Linux a start time also shifts when the clock is set, but not relative to the boot.
        origin = psutil.boot_time() if psutil.LINUX else 0
        return round((process.create_time() - origin) * SECOND_MS)
    except psutil.Error:
        return None


def is_running(pid: int, stamp: int | None) -> bool:
    """Say whether the process with this id is still the one for which `born` gave `stamp`."""
    if stamp is None:
        return False
    return stamp == _cached_born(pid, time_slot=time.monotonic() // _ANSWER_KEPT_SECONDS)


@lru_cache(maxsize=256)
def _cached_born(pid: int, time_slot: float) -> int | None:
    """Return `born(pid)`, asking the operating system only once in each short `time_slot`.

    Sending one message asks several times, while it holds the store's write lock.
    """
    return born(pid)
