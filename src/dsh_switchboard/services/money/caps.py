"""Caps: limits that the person sets in dollars or tokens, and that no tool can change."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlalchemy import ColumnElement, select

from dsh_switchboard.core.clock import SECOND_MS, Period, period_around
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import dollars, usd
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.money import accounts
from dsh_switchboard.services.money.budgets import TOPIC
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import caps

Scope = Literal["global", "project", "domain", "session", "team"]
Unit = Literal["usd", "tokens"]

_ALL = select(caps).order_by(caps.c.scope, caps.c.key)
_RECHECK_SECONDS = 30
_SUGGESTED_FOR_ZERO = 10**9
"""What to raise a cap of zero to, since doubling would not: a dollar, or a billion tokens."""


@dataclass(frozen=True, kw_only=True)
class Cap:
    scope: Scope
    key: str
    name: str
    """What the person calls its target."""
    unit: Unit
    limit: int
    """In billionths of a dollar, or in tokens."""
    per: Period | None = None
    since: int
    until: int | None = None
    tokens: int = 0
    nanos: int = 0
    bound: list[SessionId] = field(default_factory=list)
    """Sessions that stay under it, though they end the team, give up the domain or start others."""

    @property
    def id(self) -> str:
        return f"{self.scope}:{self.key}"

    @property
    def spent(self) -> int:
        return self.nanos if self.unit == "usd" else self.tokens

    @property
    def is_reached(self) -> bool:
        return self.spent >= self.limit

    @property
    def subject(self) -> str:
        return _("everything") if self.scope == "global" else f"{_(self.scope)} {self.name}"

    def amount(self, value: int) -> str:
        return dollars(value) if self.unit == "usd" else _("{count} tokens", count=f"{value:,}")

    @property
    def size(self) -> str:
        amount = self.amount(self.limit)
        return _("{amount} a {period}", amount=amount, period=_(self.per)) if self.per else amount

    @property
    def raising(self) -> str:
        """The command that doubles it, or gives as much again as has been spent."""
        doubled = max(self.limit, self.spent) * 2 or _SUGGESTED_FOR_ZERO
        if self.scope == "global":
            target = "all"
        else:
            target = f"{shlex.quote(self.key)} --scope {self.scope}"
        if self.unit == "usd":
            size = f"--usd {max(round(usd(doubled), 2), 0.01):g}"
        else:
            size = f"--tokens {doubled}"
        return f"switchboard cap set {target} {size}" + (f" --per {self.per}" if self.per else "")


def _as_of_now(tx: Transaction, cap: Cap) -> Cap:
    if cap.per is None or cap.until is None or tx.now < cap.until:
        return cap
    since, until = period_around(tx.now, cap.per)
    return replace(cap, since=since, until=until, tokens=0, nanos=0)


def everything(tx: Transaction) -> list[Cap]:
    return [_as_of_now(tx, Cap(**row)) for row in tx.rows(_ALL)]


def find(tx: Transaction, scope: str, key: str) -> Cap | None:
    return next((each for each in everything(tx) if (each.scope, each.key) == (scope, key)), None)


def seconds_to_recheck(tx: Transaction) -> float:
    """Return how soon to read the caps again, since a new period begins with no notification."""
    ends = ((cap.until - tx.now) / SECOND_MS for cap in everything(tx) if cap.until)
    return min((_RECHECK_SECONDS, *ends))


def _row_of(cap: Cap) -> tuple[ColumnElement[bool], ...]:
    return caps.c.scope == cap.scope, caps.c.key == cap.key


def put(tx: Transaction, cap: Cap) -> None:
    tx.upsert(caps, {"scope": cap.scope, "key": cap.key}, vars(cap))
    tx.notify(TOPIC)


def remove(tx: Transaction, cap: Cap) -> None:
    tx.execute(caps.delete().where(*_row_of(cap)))
    tx.notify(TOPIC)


class Reach:
    """Whom a cap covers. It also covers their subagents."""

    def __init__(self, tx: Transaction, cap: Cap) -> None:
        self.cap = cap
        self.ids = set(cap.bound)
        if cap.scope == "session":
            self.ids.add(SessionId(cap.key))
        elif cap.scope == "domain" and (owner := ownership.owner_of(tx, cap.key)):
            self.ids.add(owner)
        elif cap.scope == "team":
            self.ids.update(accounts.sessions_of(tx, cap.key))

    def is_on_team(self, team: str) -> bool:
        """Say whether this is the team's cap, which counts all that is billed to the team."""
        return self.cap.scope == "team" and self.cap.key == team

    def covers(
        self, lineage: Iterable[SessionId], root: Session | None, carried: Collection[str] = ()
    ) -> bool:
        """`carried` are the caps that mail carried into the turn in question."""
        cap = self.cap
        if cap.id in carried:
            return True
        in_project = cap.scope == "project" and root is not None and root.project == cap.key
        return cap.scope == "global" or in_project or not self.ids.isdisjoint(lineage)


def reaches(tx: Transaction) -> list[Reach]:
    return [Reach(tx, cap) for cap in everything(tx)]


def count(tx: Transaction, cap: Cap, tokens: int, nanos: int, at: int) -> None:
    """Add a request to what a cap has spent, unless it ended before the cap began to count."""
    # A clock that is set back to before the cap's start must not stop its count.
    if not at < cap.since <= tx.now:
        put(tx, replace(cap, tokens=cap.tokens + tokens, nanos=cap.nanos + nanos))


def _extend(tx: Transaction, cap: Cap, *ids: SessionId) -> None:
    if new := [each for each in ids if each not in cap.bound]:
        put(tx, replace(cap, bound=[*cap.bound, *new]))


def pass_on(tx: Transaction, parent: Session, heir: SessionId) -> None:
    """A top-level session that a capped one creates is under the same caps."""
    for reach in reaches(tx):
        if reach.cap.scope != "global" and reach.covers([parent.id], parent):
            _extend(tx, reach.cap, heir)


def follow_member(tx: Transaction, before: SessionId, after: SessionId) -> None:
    """A member that goes on in a new session stays under the caps that named the old one."""
    for cap in everything(tx):
        if before in cap.bound or (cap.scope, cap.key) == ("session", before):
            _extend(tx, cap, after)


def bind(tx: Transaction, scope: Scope, key: str, *leaving: SessionId) -> None:
    """Call when sessions leave a cap's target, unless the person takes them out."""
    if cap := find(tx, scope, key):
        _extend(tx, cap, *leaving)
