"""Reading what has been spent, from totals that cost the same at any number of requests."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from sqlalchemy import ColumnElement, Table, func, select

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import TOKEN_KINDS, usage_records, usage_totals

# Every time zone's midnight falls on a quarter of an hour.
SLOT_MS = 15 * MINUTE_MS
KEYS = ("team", "task", "session", "route", "project")
AMOUNTS = (*TOKEN_KINDS, "nanos", "unpriced", "estimated")
"""`unpriced` and `estimated` count tokens."""


class Level(IntEnum):
    EVER = 0
    """By every key, over all time."""
    SLOT = 1
    """By every key, for a quarter of an hour."""
    SLOT_ONLY = 2


class Amount(Counter[str]):
    @property
    def tokens(self) -> int:
        return sum(self[kind] for kind in TOKEN_KINDS)

    @property
    def nanos(self) -> int | None:
        """None if nothing in it has a price."""
        return None if self["unpriced"] and self["unpriced"] == self.tokens else self["nanos"]


def added(amounts: Iterable[Amount]) -> Amount:
    total = Amount()
    for each in amounts:
        total.update(each)
    return total


def by(
    tx: Transaction, keys: tuple[str, ...], since: int | None = None, **equal: str
) -> dict[tuple[Any, ...], Amount]:
    """Grouped by some of `KEYS`, or by `at`."""
    found: defaultdict[tuple[Any, ...], Amount] = defaultdict(Amount)

    def add(table: Table, *conditions: ColumnElement[bool]) -> None:
        groups = [table.c[key] for key in keys]
        sums = (func.sum(table.c[name]) for name in AMOUNTS)
        chosen = (table.c[name] == value for name, value in equal.items())
        for row in tx.execute(select(*groups, *sums).where(*conditions, *chosen).group_by(*groups)):
            if row[-1] is not None:
                amounts = dict(zip(AMOUNTS, map(int, row[len(keys) :]), strict=True))
                found[tuple(row[: len(keys)])].update(amounts)

    level, at = usage_totals.c.level, usage_totals.c.at
    if since is None and "at" not in keys:
        add(usage_totals, level == int(Level.EVER), at == 0)
        return found
    start = since or 0
    whole = start + -start % SLOT_MS
    is_keyed = bool(equal) or any(key != "at" for key in keys)
    add(usage_totals, level == int(Level.SLOT if is_keyed else Level.SLOT_ONLY), at >= whole)
    add(usage_records, usage_records.c.at >= start, usage_records.c.at < whole)
    return found


def total(tx: Transaction, since: int | None = None, **equal: str) -> Amount:
    return added(by(tx, (), since, **equal).values())


def over_time(tx: Transaction, key: str, start: int, step_ms: int) -> dict[str, dict[int, Amount]]:
    """For each value of a key, by the number of the step. `start` must be that of a slot."""
    step = ((usage_totals.c.at - start) // step_ms).label("step")
    sums = (func.sum(usage_totals.c[name]) for name in AMOUNTS)
    chosen = (usage_totals.c.level == int(Level.SLOT), usage_totals.c.at >= start)
    query = select(usage_totals.c[key], step, *sums).where(*chosen).group_by(key, "step")
    found: defaultdict[str, dict[int, Amount]] = defaultdict(dict)
    for row in tx.execute(query).mappings():
        name, number, *amounts = row.values()
        found[name][int(number)] = Amount(dict(zip(AMOUNTS, map(int, amounts), strict=True)))
    return found
