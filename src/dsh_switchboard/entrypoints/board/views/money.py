"""The board's views of spending: a bar chart of cost over time with the caps, and the report."""

from dataclasses import dataclass

from dsh_switchboard.admin import cap_targets, cost, report
from dsh_switchboard.core.clock import DAY_MS, HOUR_MS, local, period_around
from dsh_switchboard.entrypoints.board.query import Context, Query
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.store import Transaction

# The ledger's column for each way of splitting the chart.
_LEDGER_COLUMNS = {"team": "team", "model": "route", "session": "session"}
# This many of the largest spenders get a colour each, and the rest share one more.
_COLOURS = 5
_ROWS_PER_PAGE = 20
_SESSIONS_OFFERED = 100
_FULL_HEIGHT_PERCENT = 100


@dataclass(frozen=True)
class Bar:
    """One bar of the chart, for an hour or a day."""

    label: str
    total: totals.Amount
    parts: list[tuple[int, float, float]]
    """The bar's segments, each as its colour's number, top and height, in percent of the chart."""


def _time_axis(tx: Transaction, days: int) -> tuple[int, int, int]:
    """Return when the chart starts, the time that each bar covers, and the number of bars."""
    midnight, next_midnight = period_around(tx.now, "day")
    if days == 1:
        return midnight, HOUR_MS, (next_midnight - midnight) // HOUR_MS
    # Counting back in 24-hour days is an hour off if the clocks have changed. So the first day is
    # found from its noon, which is on that day either way.
    first_noon = midnight - (days - 1) * DAY_MS + DAY_MS // 2
    return period_around(first_noon, "day")[0], DAY_MS, days


def cost_over_time(tx: Transaction, query: Query) -> Context:
    by = query["by"] if query["by"] in _LEDGER_COLUMNS else "team"
    days = int(query["days"]) if query["days"] in ("1", "30") else 7
    start, step, bar_count = _time_axis(tx, days)
    column = _LEDGER_COLUMNS[by]
    # A spender is a team, a model or a session, depending on `by`.
    sums = {spender: amount for (spender,), amount in totals.by(tx, (column,), start).items()}
    dearest_first = sorted(sums, key=lambda each: (-sums[each]["nanos"], -sums[each].tokens, each))
    colours = {spender: min(rank, _COLOURS) for rank, spender in enumerate(dearest_first)}
    bar_totals = [totals.Amount() for _ in range(bar_count)]
    # Each bar has a stack: the cost of each spender that has a colour of its own.
    stacks = [[0] * _COLOURS for _ in range(bar_count)]
    # When the clocks go back, the period has one hour more than its bars. That goes into the last.
    last_bar = bar_count - 1
    for number, amount in totals.over_time(tx, start, step).items():
        bar_totals[min(number, last_bar)].update(amount)
    coloured = dearest_first[:_COLOURS]
    for spender, number, nanos in totals.nanos_over_time(tx, column, coloured, start, step):
        stacks[min(number, last_bar)][colours[spender]] += nanos
    highest = max(total["nanos"] for total in bar_totals)

    def bar(number: int, stack: list[int]) -> Bar:
        top = float(_FULL_HEIGHT_PERCENT)
        parts = []
        of_the_rest = bar_totals[number]["nanos"] - sum(stack)
        for colour, nanos in enumerate([*stack, of_the_rest]):
            if nanos:
                height = nanos / highest * _FULL_HEIGHT_PERCENT
                top -= height
                parts.append((colour, round(top, 2), round(height, 2)))
        middle = local(start + number * step + step // 2)
        return Bar(middle.strftime("%H:00" if days == 1 else "%m-%d"), bar_totals[number], parts)

    return {
        "by": by,
        "days": days,
        "bars": [bar(number, stack) for number, stack in enumerate(stacks)],
        "highest": highest,
        "total": totals.added(sums.values()),
        "page": query.page_of(
            [(each, colours[each], sums[each]) for each in dearest_first], _ROWS_PER_PAGE
        ),
        "names": cost.names(tx, "team") if by == "team" else {},
        "targets": cap_targets.choices(tx, _SESSIONS_OFFERED),
        "caps": query.page_of(caps.everything(tx), _ROWS_PER_PAGE, "caps"),
    }


def morning_report(tx: Transaction, query: Query) -> Context:
    """Show the report for the last 12 hours or, if asked, for the last day or week."""
    hours = int(query["hours"]) if query["hours"] in ("24", "168") else 12
    return {"hours": hours, "report": report.read(tx, hours * HOUR_MS)}
