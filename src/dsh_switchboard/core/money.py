"""Money, as whole billionths of a dollar, so that sums are exact."""

NANOS_PER_DOLLAR = 10**9


def usd(nanos: int) -> float:
    return nanos / NANOS_PER_DOLLAR


def dollars(nanos: float) -> str:
    """With cents, and two more digits below a cent."""
    is_tiny = 0 < nanos < NANOS_PER_DOLLAR / 100
    return f"${nanos / NANOS_PER_DOLLAR:,.{4 if is_tiny else 2}f}"
