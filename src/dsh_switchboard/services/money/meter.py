"""Recording each model request, and adding it to the totals, the caps and its team's budget."""

from dataclasses import dataclass

from sqlalchemy import bindparam, or_, select

from dsh_switchboard.core import clock
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host.holds import Charge
from dsh_switchboard.services.money import budgets, caps, turn_caps
from dsh_switchboard.services.money.totals import AMOUNTS, KEYS, SLOT_MS, Level
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import members, tasks
from dsh_switchboard.store.tables.usage import usage_records, usage_totals

_ROWS_PER_PRUNE = 5000

_ADD = (
    usage_totals.update()
    .where(*(usage_totals.c[name] == bindparam(f"of_{name}") for name in ("level", "at", *KEYS)))
    .values({name: usage_totals.c[name] + bindparam(f"more_{name}") for name in AMOUNTS})
)
# A spawned member's last request may end after its team has.
_MEMBERS = select(members.c.team, members.c.key, members.c.session, members.c.offer).where(
    members.c.session.in_(bindparam("ids", expanding=True)),
    members.c.serving | (members.c.kind == "spawned"),
)
_TASK = (
    select(tasks.c.number)
    .where(
        tasks.c.team == bindparam("team"),
        tasks.c.status.in_(("claimed", "in_progress")),
        or_(
            tasks.c.assignee == bindparam("key"),
            (tasks.c.reviewer == bindparam("key")) & tasks.c.review_message.is_not(None),
        ),
    )
    .order_by(tasks.c.stage.is_not(None), tasks.c.assignee == bindparam("key"), tasks.c.number)
    .limit(1)
)


@dataclass(frozen=True)
class Priced:
    charge: Charge
    nanos: int | None


def _part_in_a_team(tx: Transaction, lineage: list[SessionId]) -> dict[str, str]:
    rows = {row["session"]: row for row in tx.rows(_MEMBERS, ids=lineage)}
    for row in (rows[each] for each in lineage if each in rows):
        held = tx.execute(_TASK, {"team": row["team"], "key": row["key"]}).scalar() or row["offer"]
        return {"team": row["team"], "member": row["key"], "task": f"t{held}" if held else ""}
    return {"team": "", "member": "", "task": ""}


def _time_of(tx: Transaction, charge: Charge) -> int:
    """By the store's clock. Only the charge's age is used, since the two clocks may differ."""
    now = tx.now
    return now if charge.at is None else now - max(clock.now_ms() - charge.at, 0)


def record(tx: Transaction, priced: Priced) -> None:
    charge, lineage, at = priced.charge, priced.charge.lineage, _time_of(tx, priced.charge)
    root = roster.find(tx, lineage[-1]) if lineage else None
    is_peer = root is not None and root.role == "peer"
    # A peer has no gate to say under which caps it made a request.
    carried = turn_caps.of(tx, lineage[-1]) if is_peer else charge.caps
    row = {
        "session": lineage[0] if lineage else "",
        "route": charge.route,
        "purpose": charge.purpose,
        "project": (root and root.project) or "",
        **_part_in_a_team(tx, lineage),
        **charge.tokens.model_dump(by_alias=False),
        "nanos": priced.nanos or 0,
        "unpriced": charge.tokens.total * (priced.nanos is None),
        "estimated": charge.tokens.total * charge.estimated,
        "listed": charge.tokens.total * is_peer,
    }
    tx.execute(usage_records.insert(), row | {"at": at, "caps": carried or None})
    slot, keys = at - at % SLOT_MS, {name: row[name] for name in KEYS}
    amounts = {name: row[name] for name in AMOUNTS}
    for place in (
        {"level": Level.EVER.value, "at": 0, **keys},
        {"level": Level.SLOT.value, "at": slot, **keys},
        {"level": Level.SLOT_ONLY.value, "at": slot, **dict.fromkeys(KEYS, "")},
    ):
        more = {f"of_{k}": v for k, v in place.items()} | {
            f"more_{k}": v for k, v in amounts.items()
        }
        if not tx.execute(_ADD, more).rowcount:
            tx.execute(usage_totals.insert(), place | amounts)
    budgets.record(tx, charge)
    caps.charge(tx, lineage, root, charge.tokens.total, priced.nanos or 0, at, carried)
    tx.notify("usage")


def prune(tx: Transaction, before: int) -> int:
    """Delete a batch of single requests. The totals stay."""
    batch = select(usage_records.c.id).where(usage_records.c.at <= before).limit(_ROWS_PER_PRUNE)
    return tx.execute(usage_records.delete().where(usage_records.c.id.in_(batch))).rowcount
