"""The meter writes each model request to the ledger, and counts it against the caps.

A request is attributed once, to the nearest account in its session's lineage. A team's cost, its
budget, its cap and each member's tokens all follow from that attribution.
The ledger is read through `totals`.
"""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, select

from dsh_switchboard.core import agents, clock
from dsh_switchboard.host.holds import Charge
from dsh_switchboard.services.money import accounts, budgets, caps, turn_caps
from dsh_switchboard.services.money.totals import AMOUNTS, KEYS, NO_KEYS, SLOT_MS, Level
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import NO_ATTEMPT, usage_records, usage_totals

_ROWS_PER_PRUNE = 5000

# This adds to one row of sums. `of_team` and the like pick the row, and `more_nanos` and the like
# are the amounts to add.
_ADD = (
    usage_totals.update()
    .where(*(usage_totals.c[name] == bindparam(f"of_{name}") for name in ("level", "at", *KEYS)))
    .values({name: usage_totals.c[name] + bindparam(f"more_{name}") for name in AMOUNTS})
)


@dataclass(frozen=True)
class Priced:
    """A model request, with what it cost."""

    charge: Charge
    nanos: int | None
    """The cost in billionths of a dollar, or None if the model has no price."""


def _time_of(tx: Transaction, charge: Charge) -> int:
    """Return when a request ended, by the store's clock.

    Only the charge's age is used, since this machine's clock may differ from the store's.
    """
    now = tx.now
    if charge.at is None:
        return now
    return now - max(clock.now_ms() - charge.at, 0)


def _add_to_total(
    tx: Transaction, level: Level, at: int, keys: dict[str, Any], amounts: dict[str, int]
) -> None:
    """Add the amounts to one row of `usage_totals`, which is created if it is missing."""
    row_key = {"level": level.value, "at": at, **keys}
    parameters = {f"of_{name}": value for name, value in row_key.items()}
    parameters |= {f"more_{name}": value for name, value in amounts.items()}
    if not tx.execute(_ADD, parameters).rowcount:
        tx.execute(usage_totals.insert(), row_key | amounts)


def record(tx: Transaction, priced: Priced) -> None:
    """Add one request to the ledger, and to every cap that covers it."""
    charge = priced.charge
    lineage = charge.lineage
    tokens = charge.tokens.total
    at = _time_of(tx, charge)
    account = accounts.nearest(tx, lineage)
    root = roster.find(tx, lineage[-1]) if lineage else None
    is_peer = root is not None and root.role == "peer"
    # dsh's gate notes the carried caps on each charge. A peer has no gate, so the store is asked.
    carried = turn_caps.of(tx, lineage[-1]) if is_peer else charge.caps
    is_a_clients = is_peer or agents.of_route(charge.route) != "dsh"
    team = account.team if account else ""
    keys = {
        "team": team,
        "task": account.task if account else "",
        "attempt": account.attempt if account else NO_ATTEMPT,
        "session": lineage[0] if lineage else "",
        "route": charge.route,
        "project": root.project if root and root.project else "",
    }
    amounts = {
        **charge.tokens.model_dump(by_alias=False),
        "nanos": priced.nanos or 0,
        "unpriced": tokens if priced.nanos is None else 0,
        "estimated": tokens if charge.estimated else 0,
        "listed": tokens if is_a_clients else 0,  # `totals.AMOUNTS` explains these columns.
    }
    details = {
        "at": at,
        "purpose": charge.purpose,
        "member": account.member if account else "",
        "caps": carried or None,
    }
    tx.execute(usage_records.insert(), keys | amounts | details)
    slot = at - at % SLOT_MS
    _add_to_total(tx, Level.EVER, 0, keys, amounts)
    _add_to_total(tx, Level.SLOT, slot, keys, amounts)
    _add_to_total(tx, Level.SLOT_ONLY, slot, NO_KEYS, amounts)
    if account and account.in_budget:
        share = NO_KEYS | {"team": team, "session": account.session, "route": charge.route}
        _add_to_total(tx, Level.BUDGET, 0, share, amounts)
        budgets.note_spending(tx, team)
    for coverage in caps.coverages(tx):
        if coverage.is_on_team(team) or coverage.covers(lineage, root, carried):
            caps.count(tx, coverage.cap, tokens, amounts["nanos"], at)
    tx.notify("usage")


def prune(tx: Transaction, before: int) -> int:
    """Delete a batch of old records of single requests, and return how many. The totals stay."""
    batch = select(usage_records.c.id).where(usage_records.c.at <= before).limit(_ROWS_PER_PRUNE)
    return tx.execute(usage_records.delete().where(usage_records.c.id.in_(batch))).rowcount
