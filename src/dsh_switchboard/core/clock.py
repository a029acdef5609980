"""Time, as whole milliseconds since the epoch."""

import time
from datetime import UTC, datetime
from typing import overload

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS


def now_ms() -> int:
    """This machine's clock. Whatever is stored uses `Transaction.now`, the database's."""
    return time.time_ns() // 1_000_000


@overload
def iso(at_ms: int) -> str: ...
@overload
def iso(at_ms: int | None) -> str | None: ...
def iso(at_ms: int | None) -> str | None:
    if at_ms is None:
        return None
    moment = datetime.fromtimestamp(at_ms / SECOND_MS, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def duration(span_ms: int) -> str:
    """A span in its largest whole unit, such as `7 h`."""
    for unit_ms, name in ((DAY_MS, "d"), (HOUR_MS, "h"), (MINUTE_MS, "min")):
        if span_ms >= unit_ms:
            return f"{span_ms // unit_ms} {name}"
    return f"{max(span_ms, 0) // SECOND_MS} s"
