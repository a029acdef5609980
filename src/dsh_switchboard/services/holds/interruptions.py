"""The record of which sessions a hold has stopped, and in what state it found them.

A row lasts until the hold ends, and survives an exit of dsh. `mail.carry_on` then uses it to get
the session going again, and deletes it. A turn is *parked* while it waits at the shim's gate. It is
*lost*, or cut off, if dsh exits or a prompt takes its place before the hold ends.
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
_ALL = select(interruptions)


@dataclass
class Interruption:
    """One session that a hold has stopped."""

    session: SessionId
    at: int
    """When the session was first found to be held."""
    cut_off: bool = False
    """Whether a turn was lost, so that the session must be told to carry on."""
    goal: bool = False
    """Whether it was pursuing a goal, dsh's aim that spans turns, which must then be restarted."""
    awaited: bool = False
    """Whether its parent's tool call, such as a workflow, waits for its result.

    When dsh exits, that call is lost and nobody would take the result. So this session is not told
    to carry on, and the parent must make the call again.
    """
    process: ProcessId | None = None
    """The process in which its held turn is open, if one is."""
    finishing: Finishing | None = None
    """What the open turn is still finishing, or None once it is parked."""
    unpriced: str | None = None
    """The route of its parked request, if that has no price and a cap in dollars covers it."""
    caps: list[str] | None = None
    """The caps that mail carried into the turn. The notice to carry on carries them again."""


def everything(tx: Transaction) -> dict[SessionId, Interruption]:
    rows = tx.rows(_ALL)
    return {row["session"]: Interruption(**row) for row in rows}


def _save(tx: Transaction, row: Interruption) -> None:
    tx.upsert(interruptions, {"session": row.session}, vars(row))
    tx.notify(TOPIC)


def _with_open_turn(
    row: Interruption, process: ProcessId, finishing: Finishing | None, caps: list[str]
) -> Interruption:
    """Return the row, changed to say that the session has a held turn open in this process."""
    # A turn that was open in another process has ended with that process.
    lost = row.process not in (None, process)
    cut_off = row.cut_off or lost
    # A lost turn's caps are kept, since the notice to carry on must carry them.
    kept = turn_caps.union(caps, row.caps if cut_off else None)
    return replace(row, cut_off=cut_off, process=process, finishing=finishing, caps=kept)


def expect(tx: Transaction) -> None:
    """Note the sessions that a new halt stops, in case their dsh dies before it reports them."""
    known = everything(tx)
    live = roster.live(tx)
    holds = Holds(tx, live)
    for session in live:
        if session.role == "peer" or not holds.on_any_turn(session):
            continue
        row = known.get(session.id) or Interruption(session.id, tx.now)
        if session.running and session.holder and row.process != session.holder:
            # Until its dsh reports otherwise, a running session is taken to be in a request.
            carried = turn_caps.of(tx, session.id)
            row = _with_open_turn(row, session.holder, finishing="request", caps=carried)
        if row != known.get(session.id):
            _save(tx, row)


def record(
    tx: Transaction,
    process: ProcessId,
    stopped: list[Stopped],
    cut_off: list[SessionId],
    caps_of_lost: Mapping[SessionId, list[str]] | None = None,
) -> None:
    """Save a process's report of which of its held turns are open, and which are lost.

    `caps_of_lost` has the carried caps of the lost turns. Without it, each lost turn is taken to be
    its session's latest, whose caps the store has.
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
            _with_open_turn(row, process, each.finishing, each.caps),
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
    """Return the interruptions whose hold is over, each with its session if that still exists.

    A turn that is parked in a living process is left out, since it goes on by itself.
    """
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
        # If another dsh runs in the session's home, that machine is awake and the turn is lost.
        home_is_awake = any(session.is_at_home_in(process) for process in living)
        asleep = row.process in silent and not home_is_awake
        return not (asleep or holds.on_any_turn(session))

    return [
        (row, sessions.get(id_)) for id_, row in rows.items() if is_over(row, sessions.get(id_))
    ]


def call_off(tx: Transaction, session_id: SessionId) -> None:
    """Note that a session's lost turn is not to be taken up again."""
    if row := everything(tx).get(session_id):
        _save(tx, replace(row, cut_off=False, goal=False))


def forget(tx: Transaction, sessions: list[SessionId]) -> None:
    if sessions:
        tx.execute(interruptions.delete().where(interruptions.c.session.in_(sessions)))
        tx.notify(TOPIC)


def unpriced(tx: Transaction) -> dict[SessionId, str]:
    """Return the route that lacks a price, for each session that is parked for want of one."""
    return {id_: row.unpriced for id_, row in everything(tx).items() if row.unpriced}
