"""Converts and formats money, which is kept in nanos (billionths of a dollar) for exact sums."""

from typing import Literal

from dsh_switchboard.core.language import _

NANOS_PER_DOLLAR = 10**9

Unit = Literal["usd", "tokens"]
"""What a cap or a budget counts. An amount in `usd` is a number of nanos."""


def usd(nanos: int) -> float:
    return nanos / NANOS_PER_DOLLAR


def dollars(nanos: float) -> str:
    """Format an amount such as `$1.50`. An amount below one cent gets four decimals."""
    is_tiny = 0 < nanos < NANOS_PER_DOLLAR / 100
    decimals = 4 if is_tiny else 2
    return f"${nanos / NANOS_PER_DOLLAR:,.{decimals}f}"


def in_words(amount: int, unit: Unit) -> str:
    """Format an amount such as `$1.50` or `2,000 tokens`."""
    return dollars(amount) if unit == "usd" else _("{count} tokens", count=f"{amount:,}")


def as_typed(nanos: int) -> str:
    """Format dollars as the value of a command's `--usd`, to the cent."""
    return f"{max(usd(nanos), 0.01):.2f}".rstrip("0").removesuffix(".")
