"""Reading the ledger: what has been spent, by whom and when.

The ledger is two tables. `usage_records` has a row for each request, until it is pruned.
`usage_totals` has sums of those at several levels of detail, and keeps them for good. Queries read
the sums, so they take no longer as requests pile up. `meter` writes both tables.
"""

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
"""The columns by which spending can be grouped."""
NO_KEYS: dict[str, Any] = dict.fromkeys(KEYS, "") | {"attempt": NO_ATTEMPT}
"""The value of each key in a row that is not grouped by it."""
AMOUNTS = (*TOKEN_KINDS, "nanos", "unpriced", "estimated", "listed")
"""The columns that are summed. `nanos` is the cost, in billionths of a dollar.

The last three count tokens. `unpriced` ones had no price, and `estimated` ones were not reported by
the provider. `listed` ones are Claude Code's or Codex's: they are counted at list prices, though a
subscription may have paid for them.
"""


class Level(IntEnum):
    """The kinds of row in `usage_totals`. Only the two with slots use the column `at`."""

    EVER = 0
    """A sum over all time, for one combination of the keys."""
    SLOT = 1
    """A sum over a slot, which is a quarter of an hour, for one combination of the keys."""
    SLOT_ONLY = 2
    """A sum of everything in a slot."""
    NAME = 3
    """The name of a pruned team or session, kept in the column `project`. It has no amounts."""
    BUDGET = 4
    """A sum over all time of what one member has spent of its team's budget on one route."""


class Amount(Counter[str]):
    """A sum of requests, with a count for each of `AMOUNTS`."""

    @property
    def tokens(self) -> int:
        return sum(self[kind] for kind in TOKEN_KINDS)

    @property
    def nanos(self) -> int | None:
        """The cost in billionths of a dollar, or None if none of the tokens had a price."""
        is_all_unpriced = self["unpriced"] and self["unpriced"] == self.tokens
        return None if is_all_unpriced else self["nanos"]


def added(amounts: Iterable[Amount]) -> Amount:
    total = Amount()
    for each in amounts:
        total.update(each)
    return total


def left_of(total: Amount, parts: Iterable[Amount]) -> Amount:
    """Return what remains of a total once some parts of it are taken away."""
    return Amount(total - added(parts))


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
    """Return the spending since a time, or over all time, grouped by some of `KEYS` or by `at`.

    `equal` keeps only the requests with those values, as in `by(tx, ("task",), team=team_id)`.
    """
    found: defaultdict[tuple[Any, ...], Amount] = defaultdict(Amount)

    def add(table: Table, *conditions: ColumnElement[bool]) -> None:
        """Sum the table's matching rows into `found`. A result has the keys, then the sums."""
        groups = [table.c[key] for key in keys]
        sums = (func.sum(table.c[name]) for name in AMOUNTS)
        chosen = (table.c[name] == value for name, value in equal.items())
        query = select(*groups, *sums).where(*conditions, *chosen).group_by(*groups)
        for row in _tuples(tx, query):
            if row[-1] is not None:  # With no keys, a sum of no rows is one row of nulls.
                found[row[: len(keys)]].update(_amount(row[len(keys) :]))

    level = usage_totals.c.level
    at = usage_totals.c.at
    if since is None and "at" not in keys:
        add(usage_totals, level == int(Level.EVER), at == 0)
        return found
    start = since or 0
    first_slot = _next_slot_start(start)
    needs_keys = bool(equal) or any(key != "at" for key in keys)
    add(usage_totals, level == int(Level.SLOT if needs_keys else Level.SLOT_ONLY), at >= first_slot)
    # The time before the first whole slot is added from the single requests.
    add(usage_records, usage_records.c.at >= start, usage_records.c.at < first_slot)
    return found


def carried(
    tx: Transaction, cap_id: str, keys: tuple[str, ...], since: int
) -> Iterator[tuple[tuple[Any, ...], Amount]]:
    """Yield the keys and the amount of each request that mail had put under a cap."""
    records = usage_records.c
    query = select(records.caps, *(records[name] for name in (*keys, *AMOUNTS)))
    for caps, *row in _tuples(tx, query.where(records.at >= since, records.caps.is_not(None))):
        if cap_id in caps:
            yield tuple(row[: len(keys)]), _amount(row[len(keys) :])


def by_day(tx: Transaction, since: int | None = None) -> dict[int, Amount]:
    """Return the spending of each local day, oldest first, keyed by the start of the day."""
    start = since or 0
    first_slot = _next_slot_start(start)
    slots = usage_totals.c
    records = usage_records.c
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
    while first < len(rows):  # The rows are in order of time, so each day is one stretch of them.
        day, next_day = period_around(rows[first][0], "day")
        end = bisect_left(rows, (next_day,), lo=first + 1)  # The first row of a later day.
        _times, *columns = zip(*rows[first:end], strict=True)
        found[day] = _amount(map(sum, columns))
        first = end
    return found


def total(tx: Transaction, since: int | None = None, **equal: str) -> Amount:
    return added(by(tx, (), since, **equal).values())


def by_member(tx: Transaction, team: str) -> dict[str, Amount]:
    """Return what each of a team's members has spent with its subagents, by its session."""
    sums = (func.sum(usage_totals.c[name]) for name in AMOUNTS)
    chosen = (
        usage_totals.c.level == int(Level.BUDGET),
        usage_totals.c.at == 0,
        usage_totals.c.team == team,
    )
    query = select(usage_totals.c.session, *sums).where(*chosen).group_by(usage_totals.c.session)
    return {session: _amount(amounts) for session, *amounts in _tuples(tx, query)}


def by_attempt(tx: Transaction, team: str, task: str) -> dict[int | None, Amount]:
    """Return what each attempt at a task has cost. The key None has what belongs to no attempt."""
    found = by(tx, ("attempt",), team=team, task=task)
    return {None if key == NO_ATTEMPT else key: amount for (key,), amount in found.items()}


def _step(start: int, step_ms: int) -> ColumnElement[int]:
    """Return the SQL for the number of the interval of `step_ms` in which a slot falls."""
    return ((usage_totals.c.at - start) // step_ms).label("step")


def over_time(tx: Transaction, start: int, step_ms: int) -> dict[int, Amount]:
    """Return the spending in each interval of `step_ms` from `start`, keyed by its number from 0.

    `start` must be the start of a slot.
    """
    sums = (func.sum(usage_totals.c[name]) for name in AMOUNTS)
    chosen = (usage_totals.c.level == int(Level.SLOT_ONLY), usage_totals.c.at >= start)
    query = select(_step(start, step_ms), *sums).where(*chosen).group_by("step")
    return {int(number): _amount(amounts) for number, *amounts in _tuples(tx, query)}


def nanos_over_time(
    tx: Transaction, key: str, values: list[str], start: int, step_ms: int
) -> list[tuple[str, int, int]]:
    """Return the cost in each interval, as `over_time` does, for some values of one key.

    Each row has the key's value, the number of the interval, and the cost in billionths of a
    dollar.
    """
    column = usage_totals.c[key]
    query = (
        select(column, _step(start, step_ms), func.sum(usage_totals.c.nanos))
        .where(usage_totals.c.level == int(Level.SLOT), usage_totals.c.at >= start)
        .where(column.in_(values))
        .group_by(column, "step")
    )
    return [(value, int(number), int(nanos)) for value, number, nanos in _tuples(tx, query)]


def keep_names(tx: Transaction, key: Literal["team", "session"], names: Mapping[str, str]) -> None:
    """Save the names of teams or sessions that are about to be pruned, if they spent anything."""
    column = usage_totals.c[key]
    ever = usage_totals.c.level == int(Level.EVER)
    spenders = select(column).where(ever, usage_totals.c.at == 0, column.in_(names)).distinct()
    for id_ in tx.execute(spenders).scalars().all():
        row_key = {"level": Level.NAME.value, "at": 0, "team": "", "session": "", key: id_}
        blank = {"task": "", "attempt": NO_ATTEMPT, "route": ""} | dict.fromkeys(AMOUNTS, 0)
        # A row of `Level.NAME` has no project, so that column holds the name.
        tx.upsert(usage_totals, row_key, blank | {"project": names[id_]})


def kept_names(tx: Transaction, key: Literal["team", "session"]) -> dict[str, str]:
    """Return the names of the pruned teams or sessions, by id."""
    column = usage_totals.c[key]
    kept = usage_totals.c.level == int(Level.NAME)
    query = select(column.label("id"), usage_totals.c.project).where(kept, column != "")
    return {row.id: row.project for row in tx.execute(query)}
