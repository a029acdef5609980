"""Converts and formats money, which is kept in nanos (billionths of a dollar) for exact sums."""

NANOS_PER_DOLLAR = 10**9


def usd(nanos: int) -> float:
    return nanos / NANOS_PER_DOLLAR


def dollars(nanos: float) -> str:
    """Format an amount such as `$1.50`. An amount below one cent gets four decimals."""
    is_tiny = 0 < nanos < NANOS_PER_DOLLAR / 100
    decimals = 4 if is_tiny else 2
    return f"${nanos / NANOS_PER_DOLLAR:,.{decimals}f}"
