"""The sessions that a hold has stopped, and what each is owed when it ends.

A parked turn goes on by itself. One that is lost, to an exit or to the person's prompt, is owed a
word to carry on. A session that was idle is owed only to be loaded again, so that the mail and
the team that waited for it move.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import select

from dsh_switchboard.core.ids import ProcessId, SessionId
from dsh_switchboard.host.holds import Finishing, Stopped
from dsh_switchboard.services.holds.holds import Holds
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.services.sessions import processes, roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.sessions import interruptions

TOPIC = "holds"


@dataclass
class Interruption:
    session: SessionId
    at: int
    cut_off: bool = False
    goal: bool = False
    awaited: bool = False
    """It is an agent of a workflow, say, which its parent would have to start afresh."""
    process: ProcessId | None = None
    """Where its turn is open, if one is."""
    finishing: Finishing | None = None
    unpriced: str | None = None
    """The route that holds it, by having no price under a cap in dollars."""
    caps: list[str] | None = None
    """The caps that were carried into the turn. The word to carry on carries them again."""


def everything(tx: Transaction) -> dict[SessionId, Interruption]:
    rows = tx.execute(select(interruptions)).mappings()
    return {row["session"]: Interruption(**row) for row in rows}


def _save(tx: Transaction, row: Interruption) -> None:
    tx.upsert(interruptions, {"session": row.session}, vars(row))
    tx.notify(TOPIC)


def _opened(
    row: Interruption, process: ProcessId, finishing: Finishing | None, caps: list[str]
) -> Interruption:
    # A turn that was open in another process has ended with that process.
    lost = row.process not in (None, process)
    cut_off = row.cut_off or lost
    kept = turn_caps.union(caps, row.caps if cut_off else None)
    return replace(row, cut_off=cut_off, process=process, finishing=finishing, caps=kept)


def expect(tx: Transaction) -> None:
    """Note whom a new halt stops, in case their process dies before it can say so itself."""
    known = everything(tx)
    live = roster.live(tx)
    holds = Holds(tx, live)
    for session in live:
        if session.role == "peer" or not holds.on_any_turn(session):
            continue
        row = known.get(session.id) or Interruption(session.id, tx.now)
        if session.running and session.holder and row.process != session.holder:
            row = _opened(row, session.holder, "request", turn_caps.of(tx, session.id))
        if row != known.get(session.id):
            _save(tx, row)


def record(
    tx: Transaction,
    process: ProcessId,
    stopped: list[Stopped],
    cut_off: list[SessionId],
    caps_of_lost: Mapping[SessionId, list[str]] | None = None,
) -> None:
    """Take a host's word for which of its held turns are open, and which are lost.

    Without `caps_of_lost`, each lost turn is its session's latest, whose caps the store has.
    """
    known = everything(tx)
    rows = dict(known)
    # The report is complete, so any turn of this process that it does not name is no longer held.
    for id_, row in known.items():
        if row.process == process:
            rows[id_] = replace(row, process=None, finishing=None, unpriced=None)
    for each in stopped:
        row = rows.get(each.session_id) or Interruption(each.session_id, tx.now)
        rows[row.session] = replace(
            _opened(row, process, each.finishing, each.caps),
            goal=row.goal or each.goal,
            awaited=row.awaited or each.awaited,
            unpriced=each.unpriced,
        )
    for id_ in cut_off:
        row = rows.get(id_) or Interruption(id_, tx.now)
        caps = caps_of_lost[id_] if caps_of_lost else turn_caps.of(tx, id_)
        rows[id_] = replace(row, cut_off=True, caps=turn_caps.union(row.caps, caps))
    for id_, row in rows.items():
        if row != known.get(id_):
            _save(tx, row)


def ended(tx: Transaction) -> list[tuple[Interruption, Session | None]]:
    """Those whose hold is over, less the turns that a living process is about to let go on."""
    rows = everything(tx)
    if not rows:
        return []
    sessions = roster.by_ids(tx, rows)
    holds = Holds(tx, sessions.values())
    living = processes.alive(tx)
    silent = {process.id for process, _ in processes.silent(tx)}

    def is_over(row: Interruption, session: Session | None) -> bool:
        if any(each.id == row.process for each in living):
            return False
        if session is None:
            return True
        # A machine that only sleeps still has the parked turn, which will go on by itself.
        asleep = row.process in silent and not any(map(session.is_at_home_in, living))
        return not (asleep or holds.on_any_turn(session))

    return [
        (row, sessions.get(id_)) for id_, row in rows.items() if is_over(row, sessions.get(id_))
    ]


def call_off(tx: Transaction, session_id: SessionId) -> None:
    """The person has pressed Stop, so a turn that gave way to their prompt stays stopped too."""
    if row := everything(tx).get(session_id):
        _save(tx, replace(row, cut_off=False, goal=False))


def forget(tx: Transaction, sessions: list[SessionId]) -> None:
    if sessions:
        tx.execute(interruptions.delete().where(interruptions.c.session.in_(sessions)))
        tx.notify(TOPIC)


def unpriced(tx: Transaction) -> dict[SessionId, str]:
    """The sessions that wait for a price, each with its route."""
    return {id_: row.unpriced for id_, row in everything(tx).items() if row.unpriced}
