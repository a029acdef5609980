"""What each language's module returns, and how it reads a project's files.

A proposed command runs in a sandbox, which lets it write only its copy, the temp directory and the
project's package cache. So what a check needs is installed in the copy.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_READ_AT_MOST = 2**22


@dataclass(frozen=True)
class Proposal:
    """The commands for one project, which run in its folder."""

    kind: str
    """What was found, such as "Python with uv"."""
    setup: list[str]
    checks: list[str]


def text_of(path: Path) -> str:
    """Return the start of a file, or an empty text if there is none that can be read."""
    with suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_READ_AT_MOST)
    return ""


def table_at(values: object, *keys: str) -> dict[str, Any]:
    """Return the table that some keys lead to in a parsed file, or an empty one."""
    for key in keys:
        values = values.get(key) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}
