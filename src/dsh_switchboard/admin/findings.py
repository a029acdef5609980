"""What one of the checks of `switchboard doctor` reports."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    """The result of one check."""

    id: str
    """The area that was checked, such as `store`. Several findings can share one."""
    level: Literal["ok", "warning", "problem"]
    finding: str
    fix: str | None = None
