"""Whether a session may go on, and if not, why. Everything that needs to know asks `Holds`.

Four things can hold a session: a halt, its team's used-up budget, a reached cap, and a model that
has no price while the session is under a cap or a budget in dollars.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import bindparam, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
from dsh_switchboard.services.holds import halts
from dsh_switchboard.services.holds.pauses import Pause, Pauses
from dsh_switchboard.services.money import budgets, caps, turn_caps
from dsh_switchboard.services.money.budgets import Budget
from dsh_switchboard.services.money.caps import Cap
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.mail import messages
from dsh_switchboard.store.tables.sessions import interruptions

_WAITING_WORK = select(messages.c.caps).where(
    messages.c.status == "pending",
    messages.c.recipient == bindparam("id"),
    messages.c.delay == "cap",
    messages.c.gives_work,
)
_HELD_TURNS = select(interruptions.c.session, interruptions.c.finishing).where(
    interruptions.c.process.is_not(None)
)
_PARKED_FOR_A_PRICE = select(interruptions.c.session, interruptions.c.unpriced).where(
    interruptions.c.unpriced.is_not(None)
)


@dataclass(frozen=True)
class Hold:
    """All that keeps one session from going on. At least one field is not empty."""

    halts: list[Pause]
    budget: Budget | None
    """Its team's budget, if that is used up."""
    caps: list[Cap]
    """The reached caps that cover it."""
    unpriced: str | None = None
    """The route of its model, if that has no price and a limit in dollars covers the session."""

    @property
    def is_about_money(self) -> bool:
        return bool(self.budget or self.caps or self.unpriced)

    @property
    def only_lacks_price(self) -> bool:
        """Whether a missing price is the only cause, which spares subagents on other models."""
        return not (self.halts or self.budget or self.caps)

    @property
    def cause(self) -> str:
        """The causes in words, to follow "held by"."""
        causes = [_("the halt on {subject}", subject=halt.subject) for halt in self.halts]
        if self.budget:
            team_name = one_line(self.budget.team_name, 64)
            causes.append(_("the used-up budget of team {team_name}", team_name=team_name))
        for cap in self.caps:
            causes.append(_("the cap of {size} on {subject}", size=cap.size, subject=cap.subject))
        if self.unpriced:
            causes.append(_("the missing price of {route}", route=self.unpriced))
        return f" {_('and')} ".join(causes)


class Holds:
    """The holds in force, read once for one transaction.

    Pass the sessions that you will ask about as `expected`, so that they are read together.
    """

    def __init__(
        self, tx: Transaction, expected: Iterable[Session] = (), pauses: Pauses | None = None
    ) -> None:
        self._tx = tx
        self.pauses = pauses or Pauses(tx)
        self._sessions: dict[SessionId, Session | None] = {each.id: each for each in expected}
        self._budgets: dict[SessionId, Budget | None] = {}

    def on(self, session: Session, unpriced_route: str | None = None) -> Hold | None:
        """Return what holds a session now, or None if it may go on.

        This includes what holds only its open turn: the caps that mail carried into the turn, and a
        missing price. dsh's gate reports a request that waits for a price. A peer has no gate, so
        for a peer whose model has no price, name that model as `unpriced_route`.
        """
        carried = []
        if session.running and (self._reached_caps or unpriced_route):
            carried = turn_caps.of(self._tx, session.id)
        unpriced = self._parked_for_a_price.get(session.id)
        if unpriced_route and self._is_limited_in_dollars(session, carried):
            unpriced = unpriced_route
        return self._on(session, carried, unpriced)

    def on_any_turn(self, session: Session) -> Hold | None:
        """Return what would hold a new turn of the session too, or None if one may start.

        Mail and wakes ask this. A missing price is left out, because only a request shows which
        model a turn uses, and whether that has a price by now.
        """
        return self._on(session, carried=[], unpriced=None)

    def on_waiting_work(self, session: Session) -> list[Cap]:
        """Return the reached caps that keep a team's mail from giving work to an idle session."""
        if session.running or not self._reached_caps:
            return []
        rows = self._tx.rows(_WAITING_WORK, id=session.id)
        carried = turn_caps.union(*(row["caps"] for row in rows))
        return turn_caps.reached(self._tx, session.id, carried)

    def on_team(self, team_id: str, project: str | None) -> Hold | None:
        """Return the halts on a team, its project or everything, for work such as its merges."""
        covering = {(each.scope, each.key) for each in self.pauses.on_team(team_id, project)}
        halts = [halt for halt in self.pauses.halts if (halt.scope, halt.key) in covering]
        return Hold(halts, budget=None, caps=[]) if halts else None

    def is_working(self, session: Session) -> bool:
        """Say whether a session has an open turn that is not parked.

        `Session.running` cannot tell, since it is true of a parked turn too.
        """
        if not (session.running and self.on(session)):
            return session.running
        return session.id not in self._held_turns or self._held_turns[session.id] is not None

    def has_passed(self, session: Session) -> bool:
        """Say whether a session is in a turn that its holds let by, as for the person's prompt."""
        return session.running and session.role != "peer" and session.id not in self._held_turns

    def _on(self, session: Session, carried: list[str], unpriced: str | None) -> Hold | None:
        """Gather the holds on a session and on its ancestors, which stop it too."""
        lineage = self._lineage(session)
        halted_by = halts.stopping(self.pauses, lineage)
        budget = self._used_up_budget(lineage)
        reached = _covering(self._reached_caps, lineage, carried)
        if halted_by or budget or reached or unpriced:
            return Hold(halted_by, budget, reached, unpriced)
        return None

    def _is_limited_in_dollars(self, session: Session, carried: list[str]) -> bool:
        lineage = self._lineage(session)
        units = [cap.unit for cap in _covering(caps.coverages(self._tx), lineage, carried)]
        units += [each.unit for each in budgets.limiting(self._tx, _metered_ids(lineage)).values()]
        return "usd" in units

    def _lineage(self, session: Session) -> list[Session]:
        """Return the session, then its ancestors."""
        if session.parent is None:
            return [session]
        if session.parent not in self._sessions:
            self._sessions[session.parent] = roster.find(self._tx, session.parent)
        parent = self._sessions[session.parent]
        return [session, *self._lineage(parent)] if parent else [session]

    def _used_up_budget(self, lineage: list[Session]) -> Budget | None:
        ids = _metered_ids(lineage)
        if any(id_ not in self._budgets for id_ in ids):
            # One query serves all the expected sessions. Those with no budget are cached as None.
            unread = {*ids, *self._sessions} - self._budgets.keys()
            self._budgets |= dict.fromkeys(unread) | budgets.limiting(self._tx, unread)
        for id_ in ids:
            budget = self._budgets[id_]
            if budget and budget.is_used_up:
                return budget
        return None

    @cached_property
    def _reached_caps(self) -> list[caps.Coverage]:
        return [caps.Coverage(self._tx, cap) for cap in caps.everything(self._tx) if cap.is_reached]

    @cached_property
    def _held_turns(self) -> dict[SessionId, str | None]:
        """What each held turn is still finishing, or None for one that is parked."""
        return {row["session"]: row["finishing"] for row in self._tx.rows(_HELD_TURNS)}

    @cached_property
    def _parked_for_a_price(self) -> dict[SessionId, str]:
        return {row["session"]: row["unpriced"] for row in self._tx.rows(_PARKED_FOR_A_PRICE)}


def _metered_ids(lineage: list[Session]) -> list[SessionId]:
    """Return the ids of the sessions whose spending is counted, and so can be capped.

    That leaves out a peer whose client runs no hooks, since its requests cannot be seen.
    """
    return [session.id for session in lineage if not session.lacks_hooks]


def _covering(
    coverages: list[caps.Coverage], lineage: list[Session], carried: list[str]
) -> list[Cap]:
    """Return the caps that cover a turn of the first session in `lineage`."""
    ids = _metered_ids(lineage)
    return [
        coverage.cap for coverage in coverages if ids and coverage.covers(ids, lineage[-1], carried)
    ]
