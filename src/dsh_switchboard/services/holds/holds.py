"""Whether a session may go on, and why not. Everything that needs to know asks here."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import bindparam, select

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.language import _
from dsh_switchboard.core.text import one_line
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


@dataclass(frozen=True)
class Hold:
    halts: list[Pause]
    budget: Budget | None
    """Set if it is used up."""
    caps: list[Cap]
    """Those that are reached."""

    @property
    def cause(self) -> str:
        causes = [_("the halt on {subject}", subject=halt.subject) for halt in self.halts]
        if self.budget:
            causes.append(
                _(
                    "the used-up budget of team {team_name}",
                    team_name=one_line(self.budget.team_name, 64),
                )
            )
        causes += (
            _("the cap of {size} on {subject}", size=cap.size, subject=cap.subject)
            for cap in self.caps
        )
        return f" {_('and')} ".join(causes)


class Holds:
    """The holds that one transaction sees. Name the `expected` sessions to save queries."""

    def __init__(
        self, tx: Transaction, expected: Iterable[Session] = (), pauses: Pauses | None = None
    ) -> None:
        self._tx = tx
        self.pauses = pauses or Pauses(tx)
        self._sessions: dict[SessionId, Session | None] = {each.id: each for each in expected}
        self._budgets: dict[SessionId, Budget | None] = {}

    def on(self, session: Session) -> Hold | None:
        """None if the session may go on. Its open turn may be under the caps of who started it."""
        carried = turn_caps.of(self._tx, session.id) if session.running and self._reached else []
        return self._on(session, carried)

    def on_any_turn(self, session: Session) -> Hold | None:
        """None if a new turn of the session's own could go on."""
        return self._on(session, [])

    def on_waiting_work(self, session: Session) -> list[Cap]:
        """The reached caps that keep a team's work from getting to a session that is at rest."""
        if session.running or not self._reached:
            return []
        rows = self._tx.rows(_WAITING_WORK, id=session.id)
        carried = turn_caps.union(*(row["caps"] for row in rows))
        return turn_caps.reached(self._tx, session.id, carried)

    def _on(self, session: Session, carried: list[str]) -> Hold | None:
        """A hold on a session also stops its descendants."""
        lineage = self._lineage(session)
        halts, budget = self._halts(lineage), self._used_up_budget(lineage)
        ids = [each.id for each in lineage if not each.lacks_hooks]
        reached = [
            each.cap for each in self._reached if ids and each.covers(ids, lineage[-1], carried)
        ]
        return Hold(halts, budget, reached) if halts or budget or reached else None

    @cached_property
    def _reached(self) -> list[caps.Reach]:
        return [caps.Reach(self._tx, cap) for cap in caps.everything(self._tx) if cap.is_reached]

    def is_working(self, session: Session) -> bool:
        """A parked turn is open, and is running as far as dsh is concerned, but does nothing."""
        return session.running and not (self.on(session) and session.id in self._parked)

    def _lineage(self, session: Session) -> list[Session]:
        if session.parent is None:
            return [session]
        if session.parent not in self._sessions:
            self._sessions[session.parent] = roster.find(self._tx, session.parent)
        parent = self._sessions[session.parent]
        return [session, *(self._lineage(parent) if parent else ())]

    def _halts(self, lineage: list[Session]) -> list[Pause]:
        if not self.pauses.halts:
            return []
        places = {(hit.scope, hit.key) for each in lineage for hit in self.pauses.around(each)}
        # Whoever set a halt must be able to lift it.
        others = (halt for halt in self.pauses.halts if halt.halted_by != lineage[0].id)
        return [halt for halt in others if (halt.scope, halt.key) in places]

    def _used_up_budget(self, lineage: list[Session]) -> Budget | None:
        ids = [each.id for each in lineage if not each.lacks_hooks]
        if any(id_ not in self._budgets for id_ in ids):
            unread = {*ids, *self._sessions} - self._budgets.keys()
            self._budgets |= dict.fromkeys(unread) | budgets.limiting(self._tx, unread)
        return next((each for id_ in ids if (each := self._budgets[id_]) and each.is_used_up), None)

    @cached_property
    def _parked(self) -> set[SessionId]:
        parked = (interruptions.c.process.is_not(None), interruptions.c.finishing.is_(None))
        return set(self._tx.execute(select(interruptions.c.session).where(*parked)).scalars())
