"""What has been spent, grouped and worded for `switchboard cost`, the report and the board.

This module imports little, so that the command starts quickly.
"""

from collections import defaultdict
from typing import Any, Literal

from sqlalchemy import select

from dsh_switchboard.core.clock import local
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import dollars, usd
from dsh_switchboard.services.money import totals
from dsh_switchboard.services.money.totals import Amount
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import sessions
from dsh_switchboard.store.tables.teams import teams

Grouping = Literal["session", "team", "task", "model", "project", "day"]
NONE = "(none)"
"""The id of the row for spending that belongs to no team, task, session or project."""

_LEDGER_COLUMNS: dict[Grouping, tuple[str, ...]] = {
    "session": ("session",),
    "team": ("team",),
    "task": ("team", "task"),
    "model": ("route",),
    "project": ("project",),
    "day": ("at",),
}


def grouping_named(name: str) -> Grouping:
    """Return a name, which must be that of a grouping, typed as a `Grouping`."""
    return next(each for each in _LEDGER_COLUMNS if each == name)


def grouped(tx: Transaction, grouping: Grouping, since: int | None) -> dict[str, Amount]:
    """Return the spending by the id of each group. Days are in order, and others dearest first."""
    if grouping == "day":
        days = totals.by_day(tx, since)
        return {local(start).date().isoformat(): amount for start, amount in days.items()}
    found: defaultdict[str, Amount] = defaultdict(Amount)
    for key, amount in totals.by(tx, _LEDGER_COLUMNS[grouping], since).items():
        # A key has a value for each column, so a task's id becomes `team/task`. The last value is
        # empty for spending that belongs to no such group.
        row_id = "/".join(key) if key[-1] else NONE
        found[row_id].update(amount)
    order = sorted(found, key=lambda id_: (-found[id_]["nanos"], -found[id_].tokens, id_))
    return {id_: found[id_] for id_ in order}


def names(tx: Transaction, grouping: Grouping) -> dict[str, str]:
    """Return the names of the sessions or teams by id. For tasks, these are the teams' names.

    The ledger keeps the names of sessions and teams that have been pruned, so those are included.
    """
    if grouping == "session":
        kept = totals.kept_names(tx, "session")
        query = select(sessions.c.id, sessions.c.title.label("name"))
    elif grouping in ("team", "task"):
        kept = totals.kept_names(tx, "team")
        query = select(teams.c.id, teams.c.name)
    else:
        return {}
    return kept | {row.id: row.name for row in tx.execute(query)}


def row_of(amount: Amount) -> dict[str, Any]:
    """Return an amount as the keys of a row of `cost --json`."""
    return {
        "inputTokens": amount["input"],
        "outputTokens": amount["output"],
        "cacheReadTokens": amount["cache_read"],
        "cacheWriteTokens": amount["cache_write"],
        "usd": None if amount.nanos is None else usd(amount.nanos),
        "estimated": bool(amount["estimated"]),
        "listPrice": bool(amount["listed"]),
        "unpricedTokens": amount["unpriced"],
    }


def in_words(amount: Amount) -> str:
    """Format the cost of an amount. A cost that is unknown is called so, and never shown as $0.

    `estimated` counts the tokens that the provider did not report, and `unpriced` those with no
    price. `listed` counts a peer's, which are priced by the list although a subscription may have
    paid for them.
    """
    if amount.nanos is None:
        return _("unknown")
    text = ("~" if amount["estimated"] else "") + dollars(amount.nanos)
    is_all_at_list_prices = amount["listed"] > 0 and amount["listed"] == amount.tokens
    if is_all_at_list_prices:
        text = _("{amount} at list prices", amount=text)
    elif amount["listed"]:
        text = _("{amount}, partly at list prices", amount=text)
    return _("{amount} + unknown", amount=text) if amount["unpriced"] else text


def unpriced_routes(tx: Transaction, since: int | None) -> list[str]:
    """Return the routes of the models that were used without a price."""
    return [route for route, amount in grouped(tx, "model", since).items() if amount["unpriced"]]
