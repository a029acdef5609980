"""This machine's name. A Mac's host name follows the network, so there the first one is kept."""

import platform
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from dsh_switchboard.core.files import write_file
from dsh_switchboard.core.text import digest


@cache
def hardware_id() -> str | None:
    """None except on a Mac. Other systems' ids are copied into clones and containers."""
    if sys.platform == "darwin":
        import ctypes

        uuid, seconds_and_nanoseconds = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(5, 0)
        if ctypes.CDLL(None).gethostuuid(uuid, seconds_and_nanoseconds) == 0:
            return digest(uuid.raw.hex())[:16]
    return None


def _name_file(home: Path) -> Path | None:
    """One for each Mac, since a home can be shared or copied."""
    return home / "machines" / id_ if (id_ := hardware_id()) else None


def _kept_name(home: Path) -> str | None:
    with suppress(FileNotFoundError):
        if file := _name_file(home):
            return file.read_text(encoding="utf-8", errors="replace").strip()
    return None


def name(home: Path) -> str:
    return _kept_name(home) or platform.node()


def needs_name(home: Path) -> bool:
    return bool(hardware_id()) and not _kept_name(home)


def keep_name(home: Path, former: str | None) -> None:
    if file := _name_file(home):
        write_file(file, f"{former or platform.node()}\n")
