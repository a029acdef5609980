"""The board's views of spending: a bar chart of cost over time with the caps, and the report."""

from dataclasses import dataclass

from dsh_switchboard.admin import cost, report
from dsh_switchboard.core.clock import DAY_MS, HOUR_MS, local, period_around
from dsh_switchboard.entrypoints.board.query import Context, Query
from dsh_switchboard.services.money import caps, totals
from dsh_switchboard.store import Transaction

# The ledger's column for each way of splitting the chart.
_KEYS = {"team": "team", "model": "route", "session": "session"}
# This many of the largest spenders get a colour each, and the rest share one more.
_COLOURS = 5
_ROWS = 20
_HEIGHT = 100


@dataclass(frozen=True)
class Bar:
    """One bar of the chart, for an hour or a day."""

    label: str
    total: totals.Amount
    parts: list[tuple[int, float, float]]
    """The bar's segments, each as its colour's number, top and height, in percent of the chart."""


def _steps(tx: Transaction, days: int) -> tuple[int, int, int]:
    """Return when the chart starts, the time that each bar covers, and the number of bars."""
    midnight, next_midnight = period_around(tx.now, "day")
    if days == 1:
        return midnight, HOUR_MS, (next_midnight - midnight) // HOUR_MS
    # Noon is on the right day, even if the clocks have changed since.
    first_noon = midnight - (days - 1) * DAY_MS + DAY_MS // 2
    return period_around(first_noon, "day")[0], DAY_MS, days


def cost_over_time(tx: Transaction, query: Query) -> Context:
    by = query["by"] if query["by"] in _KEYS else "team"
    days = int(query["days"]) if query["days"] in ("1", "30") else 7
    start, step, count = _steps(tx, days)
    sums = {key: amount for (key,), amount in totals.by(tx, (_KEYS[by],), start).items()}
    order = sorted(sums, key=lambda key: (-sums[key]["nanos"], -sums[key].tokens, key))
    colours = {key: min(place, _COLOURS) for place, key in enumerate(order)}
    # For each bar, these are its total and the cost of each spender that has its own colour.
    wholes = [totals.Amount() for _ in range(count)]
    stacks = [[0] * _COLOURS for _ in range(count)]
    # A day with a change of the clocks is longer, and its last hour goes into the last bar.
    for number, amount in totals.over_time(tx, start, step).items():
        wholes[min(number, count - 1)].update(amount)
    for key, number, nanos in totals.nanos_over_time(tx, _KEYS[by], order[:_COLOURS], start, step):
        stacks[min(number, count - 1)][colours[key]] += nanos
    highest = max(whole["nanos"] for whole in wholes)

    def bar(number: int, stack: list[int]) -> Bar:
        top = float(_HEIGHT)
        parts = []
        of_the_rest = wholes[number]["nanos"] - sum(stack)
        for colour, nanos in enumerate([*stack, of_the_rest]):
            if nanos:
                height = nanos / highest * _HEIGHT
                top -= height
                parts.append((colour, round(top, 2), round(height, 2)))
        moment = local(start + number * step + step // 2)
        return Bar(moment.strftime("%H:00" if days == 1 else "%m-%d"), wholes[number], parts)

    return {
        "by": by,
        "days": days,
        "bars": [bar(number, stack) for number, stack in enumerate(stacks)],
        "highest": highest,
        "total": totals.added(sums.values()),
        "page": query.page_of([(key, colours[key], sums[key]) for key in order], _ROWS),
        "names": cost.names(tx, "team") if by == "team" else {},
        "caps": query.page_of(caps.everything(tx), _ROWS, "caps"),
    }


def morning_report(tx: Transaction, query: Query) -> Context:
    hours = int(query["hours"]) if query["hours"] in ("24", "168") else 12
    return {"hours": hours, "report": report.read(tx, hours * HOUR_MS)}
