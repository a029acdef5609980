"""Reading what has been spent, from totals that cost the same at any number of requests."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import Any, Literal

from sqlalchemy import ColumnElement, Executable, Table, func, select

from dsh_switchboard.core.clock import MINUTE_MS, period_around
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import NO_ATTEMPT, TOKEN_KINDS, usage_records, usage_totals

# A slot is a quarter of an hour, because every time zone's midnight falls on one.
SLOT_MS = 15 * MINUTE_MS
KEYS = ("team", "task", "attempt", "session", "route", "project")
NO_KEYS: dict[str, Any] = dict.fromkeys(KEYS, "") | {"attempt": NO_ATTEMPT}
AMOUNTS = (*TOKEN_KINDS, "nanos", "unpriced", "estimated", "listed")
"""The last three count tokens. `listed` ones may have been paid for by a subscription."""


class Level(IntEnum):
    EVER = 0
    """By every key, over all time."""
    SLOT = 1
    """By every key, for a quarter of an hour."""
    SLOT_ONLY = 2
    NAME = 3
    """No amounts. `project` holds the name of a team or a session that has been pruned."""
    BUDGET = 4
    """What counts against a team's budget, by the member's session and the route alone."""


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


def _tuples(tx: Transaction, query: Executable) -> list[tuple[Any, ...]]:
    return list(map(tuple, tx.execute(query).all()))


def _amount(sums: Iterable[Any]) -> Amount:
    return Amount(dict(zip(AMOUNTS, map(int, sums), strict=True)))


def _next_slot_start(time: int) -> int:
    """Round a time up to the start of a slot."""
    return time + -time % SLOT_MS


def by(
    tx: Transaction, keys: tuple[str, ...], since: int | None = None, **equal: str
) -> dict[tuple[Any, ...], Amount]:
    """Grouped by some of `KEYS`, or by `at`."""
    found: defaultdict[tuple[Any, ...], Amount] = defaultdict(Amount)

    def add(table: Table, *conditions: ColumnElement[bool]) -> None:
        groups = [table.c[key] for key in keys]
        sums = (func.sum(table.c[name]) for name in AMOUNTS)
        chosen = (table.c[name] == value for name, value in equal.items())
        query = select(*groups, *sums).where(*conditions, *chosen).group_by(*groups)
        for row in _tuples(tx, query):
            if row[-1] is not None:  # With no keys, a sum of no rows is one row of nulls.
                found[row[: len(keys)]].update(_amount(row[len(keys) :]))

    level, at = usage_totals.c.level, usage_totals.c.at
    if since is None and "at" not in keys:
        add(usage_totals, level == int(Level.EVER), at == 0)
        return found
    start = since or 0
    first_slot = _next_slot_start(start)
    is_keyed = bool(equal) or any(key != "at" for key in keys)
    add(usage_totals, level == int(Level.SLOT if is_keyed else Level.SLOT_ONLY), at >= first_slot)
    # The time before the first whole slot is added from the single requests.
    add(usage_records, usage_records.c.at >= start, usage_records.c.at < first_slot)
    return found


def carried(
    tx: Transaction, cap_id: str, keys: tuple[str, ...], since: int
) -> Iterator[tuple[tuple[Any, ...], Amount]]:
    """Each request of a turn that was under the cap because of who started it, with its keys."""
    records = usage_records.c
    query = select(records.caps, *(records[name] for name in (*keys, *AMOUNTS)))
    for caps, *row in _tuples(tx, query.where(records.at >= since, records.caps.is_not(None))):
        if cap_id in caps:
            yield tuple(row[: len(keys)]), _amount(row[len(keys) :])


def by_day(tx: Transaction, since: int | None = None) -> dict[int, Amount]:
    """By the start of each local day, in order."""
    start = since or 0
    first_slot = _next_slot_start(start)
    slots, records = usage_totals.c, usage_records.c
    queries = (
        select(records.at, *(records[name] for name in AMOUNTS))
        .where(records.at >= start, records.at < first_slot)
        .order_by(records.at),
        select(slots.at, *(slots[name] for name in AMOUNTS))
        .where(slots.level == int(Level.SLOT_ONLY), slots.at >= first_slot)
        .order_by(slots.at),
    )
    rows = [row for query in queries for row in _tuples(tx, query)]
    found = {}
    first = 0
    while first < len(rows):
        day, next_day = period_around(rows[first][0], "day")
        end = bisect_left(rows, (next_day,), first + 1)
        _, *columns = zip(*rows[first:end], strict=True)
        found[day] = _amount(map(sum, columns))
        first = end
    return found


def total(tx: Transaction, since: int | None = None, **equal: str) -> Amount:
    return added(by(tx, (), since, **equal).values())


def by_attempt(tx: Transaction, team: str, task: str) -> dict[int | None, Amount]:
    """Return what each attempt at a task has cost. None holds what was billed to no attempt."""
    found = by(tx, ("attempt",), team=team, task=task)
    return {None if key == NO_ATTEMPT else key: amount for (key,), amount in found.items()}


def _step(start: int, step_ms: int) -> ColumnElement[int]:
    return ((usage_totals.c.at - start) // step_ms).label("step")


def over_time(tx: Transaction, start: int, step_ms: int) -> dict[int, Amount]:
    """By the number of the step. `start` must be that of a slot."""
    sums = (func.sum(usage_totals.c[name]) for name in AMOUNTS)
    chosen = (usage_totals.c.level == int(Level.SLOT_ONLY), usage_totals.c.at >= start)
    query = select(_step(start, step_ms), *sums).where(*chosen).group_by("step")
    return {int(number): _amount(amounts) for number, *amounts in _tuples(tx, query)}


def nanos_over_time(
    tx: Transaction, key: str, values: list[str], start: int, step_ms: int
) -> list[tuple[str, int, int]]:
    """For some values of a key: the value, the number of a step, and what was spent in it."""
    column = usage_totals.c[key]
    query = (
        select(column, _step(start, step_ms), func.sum(usage_totals.c.nanos))
        .where(usage_totals.c.level == int(Level.SLOT), usage_totals.c.at >= start)
        .where(column.in_(values))
        .group_by(column, "step")
    )
    return [(value, int(number), int(nanos)) for value, number, nanos in _tuples(tx, query)]


def keep_names(tx: Transaction, key: Literal["team", "session"], names: Mapping[str, str]) -> None:
    """Call before pruning teams or sessions, so that what they spent still has a name."""
    column = usage_totals.c[key]
    ever = usage_totals.c.level == int(Level.EVER)
    spenders = select(column).where(ever, usage_totals.c.at == 0, column.in_(names)).distinct()
    for id_ in tx.execute(spenders).scalars().all():
        place = {"level": Level.NAME.value, "at": 0, "team": "", "session": "", key: id_}
        blank = {"task": "", "attempt": NO_ATTEMPT, "route": ""} | dict.fromkeys(AMOUNTS, 0)
        tx.upsert(usage_totals, place, blank | {"project": names[id_]})


def kept_names(tx: Transaction, key: Literal["team", "session"]) -> dict[str, str]:
    column = usage_totals.c[key]
    kept = usage_totals.c.level == int(Level.NAME)
    query = select(column.label("id"), usage_totals.c.project).where(kept, column != "")
    return {row.id: row.project for row in tx.execute(query)}
