"""What a run is likely to cost, from what a task has cost in this project's earlier runs."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import func, select

from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import dollars
from dsh_switchboard.core.settings import Settings
from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.runs import Limit
from dsh_switchboard.host.holds import Tokens
from dsh_switchboard.services.money import prices, totals
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import run_tasks, tasks, teams
from dsh_switchboard.store.tables.usage import TOKEN_KINDS

_RUNS_AT_MOST = 10


@dataclass(frozen=True)
class Sample:
    """What an earlier run has spent for each task that it did, failures and reviews included."""

    tasks: int
    tokens: float
    nanos: float | None
    """None if that is unknown. It is at the first model's prices unless `has_same_models`."""
    has_same_models: bool


def _first_models(rules: runs.Rules) -> list[str]:
    return [str(step.route) for step in rules.role(runs.DEVELOPER).steps]


def samples(tx: Transaction, settings: Settings, order: Order) -> list[Sample]:
    """Return the latest runs in the order's checkout. Those with its models count, if any has."""
    query = (
        select(teams.c.id, func.count().label("done"))
        .join_from(teams, tasks)
        .join(run_tasks)
        .where(teams.c.directory == order.directory, tasks.c.status == "completed")
        .where(run_tasks.c.kind == "task")
        .group_by(teams.c.id, teams.c.created_at)
        .order_by(teams.c.created_at.desc())
        .limit(_RUNS_AT_MOST)
    )
    models, found = _first_models(order.rules), []
    for row in tx.execute(query).mappings().all():
        team_id, done = row["id"], row["done"]
        spent = totals.total(tx, team=team_id)
        has_same_models = _first_models(runs.get(tx, team_id).rules) == models
        nanos = None if spent["unpriced"] else spent["nanos"]
        if not has_same_models or nanos is None:
            price = prices.of(settings, models[0])
            tokens = Tokens(**{kind: spent[kind] for kind in TOKEN_KINDS})
            nanos = prices.nanos_at(price, tokens) if price else None
        if spent.tokens:
            for_each = None if nanos is None else nanos / done
            found.append(Sample(done, spent.tokens / done, for_each, has_same_models))
    return [each for each in found if each.has_same_models] or found


def tasks_in_words(count: int) -> str:
    return _("1 task") if count == 1 else _("{count} tasks", count=count)


def in_words(
    found: Sequence[Sample], limit: Limit | None, count: int, spent: totals.Amount
) -> list[str]:
    """Return the lines of an estimate for `count` tasks. `spent` has gone of the cap already."""
    if not (found and count):
        return []
    weights = [each.tasks for each in found]
    costs = [each.nanos * count for each in found if each.nanos is not None]
    tokens = statistics.fmean([each.tokens * count for each in found], weights)
    nanos = statistics.fmean(costs, weights) if len(costs) == len(found) else None

    amount = _("{count} tokens", count=f"{round(tokens):,}")
    if nanos is not None:
        least, most = dollars(round(min(costs))), dollars(round(max(costs)))
        spread = "" if least == most else _(" ({least} to {most})", least=least, most=most)
        amount = _(
            "{dollars}{spread} and {tokens}",
            dollars=dollars(round(nanos)),
            spread=spread,
            tokens=amount,
        )
    done = tasks_in_words(sum(weights))
    source = _("an earlier run") if len(found) == 1 else _("{count} earlier runs", count=len(found))
    lines = [
        _("about {amount}, going by {tasks} of {runs} here", amount=amount, tasks=done, runs=source)
    ]
    if nanos is not None and not found[0].has_same_models:
        lines.append(_("They had other models, so their tokens are priced as this run's first."))
    if limit:
        is_in_dollars = limit.unit == "usd"
        needed = (nanos or 0) + spent["nanos"] if is_in_dollars else tokens + spent.tokens
        if needed > limit.amount:
            lines.append(_("That is more than the cap leaves."))
    return lines
