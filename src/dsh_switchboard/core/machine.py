"""Gives this machine a stable name, by which the store tells machines apart.

The name is normally the host name. A Mac's host name changes with the network, so on a Mac the
first name is saved in Switchboard's home and used from then on.
"""

import platform
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.text import digest


@cache
def hardware_id() -> str | None:
    """Return a hash of a Mac's hardware UUID, or None on any other system.

    Other systems' machine ids are of no use, since they are copied into clones and containers.
    """
    if sys.platform == "darwin":
        import ctypes

        uuid = ctypes.create_string_buffer(16)
        timeout = (ctypes.c_long * 2)(5, 0)  # A `struct timespec` of five seconds.
        if ctypes.CDLL(None).gethostuuid(uuid, timeout) == 0:
            return digest(uuid.raw.hex())[:16]
    return None


def _name_file(home: Path) -> Path | None:
    """Return the file that holds this Mac's saved name, or None on any other system.

    Each Mac has a file of its own, since a home can be shared or copied.
    """
    hardware = hardware_id()
    return home / "machines" / hardware if hardware else None


def _saved_name(home: Path) -> str | None:
    with suppress(FileNotFoundError):
        if file := _name_file(home):
            return file.read_text(encoding="utf-8", errors="replace").strip()
    return None


def name(home: Path) -> str:
    return _saved_name(home) or platform.node()


def needs_name(home: Path) -> bool:
    """Return whether this is a Mac whose name has not been saved yet."""
    return bool(hardware_id()) and not _saved_name(home)


def keep_name(home: Path, former: str | None) -> None:
    """Save this Mac's name: `former`, under which the store knows it, or else its host name."""
    if file := _name_file(home):
        write_file(file, f"{former or platform.node()}\n")
