"""Caps are limits on spending that the person sets in dollars or tokens, and no tool can change.

This module stores each cap with a running count of what it has spent, and says which sessions it
covers. `admin.caps` has the person's commands.
"""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from sqlalchemy import ColumnElement, select

from dsh_switchboard.core.clock import SECOND_MS, Period, period_around
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.money import Unit, as_typed, in_words
from dsh_switchboard.services.domains import ownership
from dsh_switchboard.services.money import accounts
from dsh_switchboard.services.money.budgets import TOPIC
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.usage import caps

Scope = Literal["global", "project", "domain", "session", "team"]

_ALL = select(caps).order_by(caps.c.scope, caps.c.key)
_RECHECK_SECONDS = 30
_SUGGESTED_FOR_ZERO = 10**9
"""What to raise a cap of zero to, since doubling would not: a dollar, or a billion tokens."""


@dataclass(frozen=True, kw_only=True)
class Cap:
    """A limit on one target, with what has been spent under it."""

    scope: Scope
    key: str
    """The id of the target, such as a project's name or a team's id."""
    name: str
    """The target's name, as the person sees it."""
    unit: Unit
    limit: int
    """The limit, in billionths of a dollar or in tokens, depending on `unit`."""
    per: Period | None = None
    """The period after which the count starts again from zero, if there is one."""
    since: int
    """When the count began."""
    until: int | None = None
    """When the present period ends, if the cap has periods."""
    tokens: int = 0
    """The tokens spent since `since`."""
    nanos: int = 0
    """The cost of those tokens, in billionths of a dollar."""
    bound: list[SessionId] = field(default_factory=list)
    """Sessions that the cap covers although they are not in its target.

    They have left the capped team or domain, or a capped session created them.
    """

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
        """The target in words, such as "project shop"."""
        return _("everything") if self.scope == "global" else f"{_(self.scope)} {self.name}"

    def amount(self, value: int) -> str:
        """Format a number in the cap's unit."""
        return in_words(value, self.unit)

    @property
    def size(self) -> str:
        """The limit in words, such as "$20.00 a day"."""
        amount = self.amount(self.limit)
        return _("{amount} a {period}", amount=amount, period=_(self.per)) if self.per else amount

    @property
    def command_to_raise(self) -> str:
        """The command that raises the cap to twice its limit, or twice its spending if more."""
        doubled = max(self.limit, self.spent) * 2
        if doubled == 0:
            doubled = _SUGGESTED_FOR_ZERO
        if self.scope == "global":
            target = "all"
        else:
            target = f"{shlex.quote(self.key)} --scope {self.scope}"
        size = f"--usd {as_typed(doubled)}" if self.unit == "usd" else f"--tokens {doubled}"
        return f"switchboard cap set {target} {size}" + (f" --per {self.per}" if self.per else "")


def _as_of_now(tx: Transaction, cap: Cap) -> Cap:
    """Return the cap with its count set to zero if a new period has begun since it was saved."""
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


class Coverage:
    """A cap, with the sessions that it covers. It also covers their subagents."""

    def __init__(self, tx: Transaction, cap: Cap) -> None:
        self.cap = cap
        self.session_ids = set(cap.bound)
        """The sessions that are covered by id. `covers` also finds those of a capped project."""
        if cap.scope == "session":
            self.session_ids.add(SessionId(cap.key))
        elif cap.scope == "domain" and (owner := ownership.owner_of(tx, cap.key)):
            self.session_ids.add(owner)
        elif cap.scope == "team":
            self.session_ids.update(accounts.sessions_of(tx, cap.key))

    def is_on_team(self, team: str) -> bool:
        """Say whether this is the team's cap, which counts all that is billed to the team."""
        return self.cap.scope == "team" and self.cap.key == team

    def covers(
        self, lineage: Iterable[SessionId], root: Session | None, carried: Collection[str] = ()
    ) -> bool:
        """Say whether the cap covers a session's turn.

        `lineage` is the session and its ancestors, and `root` is the top-level one of them, whose
        project counts. `carried` are the ids of the caps that mail carried into the turn.
        """
        cap = self.cap
        if cap.id in carried:
            return True
        in_project = cap.scope == "project" and root is not None and root.project == cap.key
        return cap.scope == "global" or in_project or not self.session_ids.isdisjoint(lineage)


def coverages(tx: Transaction) -> list[Coverage]:
    """Return every cap, with the sessions that it covers."""
    return [Coverage(tx, cap) for cap in everything(tx)]


def count(tx: Transaction, cap: Cap, tokens: int, nanos: int, at: int) -> None:
    """Add a request to what a cap has spent, unless it ended before the cap began to count."""
    ended_before_start = at < cap.since
    # A clock that is set back to before the cap's start must not stop its count.
    clock_was_set_back = tx.now < cap.since
    if clock_was_set_back or not ended_before_start:
        put(tx, replace(cap, tokens=cap.tokens + tokens, nanos=cap.nanos + nanos))


def _extend(tx: Transaction, cap: Cap, *ids: SessionId) -> None:
    """Add sessions to those that are bound to a cap."""
    if new := [each for each in ids if each not in cap.bound]:
        put(tx, replace(cap, bound=[*cap.bound, *new]))


def pass_on(tx: Transaction, parent: Session, heir: SessionId) -> None:
    """Put a new top-level session under the caps of the session that created it."""
    for coverage in coverages(tx):
        if coverage.cap.scope != "global" and coverage.covers([parent.id], parent):
            _extend(tx, coverage.cap, heir)


def follow_member(tx: Transaction, before: SessionId, after: SessionId) -> None:
    """Put a member's new session under the caps that named its old one."""
    for cap in everything(tx):
        if before in cap.bound or (cap.scope, cap.key) == ("session", before):
            _extend(tx, cap, after)


def bind(tx: Transaction, scope: Scope, key: str, *leaving: SessionId) -> None:
    """Keep sessions under the cap on a team or a domain, if it has one, when they leave it.

    Call this unless the person takes them out. A session could otherwise escape a cap by leaving.
    """
    if cap := find(tx, scope, key):
        _extend(tx, cap, *leaving)
