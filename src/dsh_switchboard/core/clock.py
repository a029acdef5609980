"""Reads and formats times, which Switchboard keeps as whole milliseconds since the epoch."""

import time
from datetime import UTC, datetime, timedelta
from typing import Literal, overload

from dsh_switchboard.core.language import _

SECOND_MS = 1000
MINUTE_MS = 60 * SECOND_MS
HOUR_MS = 60 * MINUTE_MS
DAY_MS = 24 * HOUR_MS


def now_ms() -> int:
    """Return the time by this machine's clock.

    A time that is stored comes from `Transaction.now` instead, which is the database's clock.
    """
    return time.time_ns() // 1_000_000


@overload
def iso(at_ms: int) -> str: ...
@overload
def iso(at_ms: int | None) -> str | None: ...
def iso(at_ms: int | None) -> str | None:
    """Format a time as ISO 8601 in UTC. None stays None."""
    if at_ms is None:
        return None
    moment = datetime.fromtimestamp(at_ms / SECOND_MS, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def duration(span_ms: int) -> str:
    """Format a span of time in its largest whole unit, such as `7 h`."""
    for unit_ms, name in ((DAY_MS, _("d")), (HOUR_MS, _("h")), (MINUTE_MS, _("min"))):
        if span_ms >= unit_ms:
            return f"{span_ms // unit_ms} {name}"
    return f"{max(span_ms, 0) // SECOND_MS} {_('s')}"


def exact_duration(span_ms: int) -> str:
    """Format a span of time in its two largest units, such as `7 h 5 min`."""
    unit_ms = next((each for each in (DAY_MS, HOUR_MS, MINUTE_MS) if span_ms >= each), SECOND_MS)
    rest_ms = span_ms % unit_ms
    next_unit_ms = {DAY_MS: HOUR_MS, HOUR_MS: MINUTE_MS}.get(unit_ms, SECOND_MS)
    return (
        f"{duration(span_ms)} {duration(rest_ms)}" if rest_ms >= next_unit_ms else duration(span_ms)
    )


Period = Literal["day", "week", "month"]


def local(at_ms: int) -> datetime:
    """Convert a time to this machine's local time.

    The result has no zone attached, so that adding days to it follows daylight saving time.
    """
    return datetime.fromtimestamp(at_ms / SECOND_MS)


def time_of_day(at_ms: int, now_ms: int) -> str:
    """Format a time as this machine's clock shows it, with the date unless that is today's."""
    moment = local(at_ms)
    is_today = moment.date() == local(now_ms).date()
    return f"{moment:%H:%M}" if is_today else f"{moment:%Y-%m-%d %H:%M}"


def period_around(at_ms: int, period: Period) -> tuple[int, int]:
    """Return the start and end of the local day, week or month that contains this time.

    A week starts on Monday.
    """
    start = local(at_ms).replace(hour=0, minute=0, second=0, microsecond=0)
    if period == "day":
        end = start + timedelta(days=1)
    elif period == "week":
        start -= timedelta(days=start.weekday())
        end = start + timedelta(days=7)
    else:
        start = start.replace(day=1)
        in_next_month = start + timedelta(days=32)
        end = in_next_month.replace(day=1)
    return int(start.timestamp()) * SECOND_MS, int(end.timestamp()) * SECOND_MS
