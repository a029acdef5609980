"""The sessions that must stop. Each is a row until it has, so any process can see to it.

A spawned member is interrupted, with its subagents and its commands. Any other session is the
person's own, so it is only told, and counts as stopped once it has read that or is idle.
"""

from collections import defaultdict
from dataclasses import dataclass

from sqlalchemy import select

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import MessageId, ProcessId, SessionId
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.members import transitions
from dsh_switchboard.features.teams.members.records import Member, of_session
from dsh_switchboard.features.teams.tasks import TAKEN
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.holds import interruptions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import posting, queue, unanswered
from dsh_switchboard.services.mail.delivery import Delivery
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction
from dsh_switchboard.store.tables.teams import team_stops

# With the waits between them doubling, the last try comes after about nine hours.
ATTEMPTS = 18
_FIRST_RETRY_MS = 250
WAIT_SECONDS = 5
# Only its client knows whether a peer is at work.
_PEER_PATIENCE_MS = 2 * MINUTE_MS


@dataclass(frozen=True, kw_only=True)
class Stop:
    id: int
    team: str
    session: SessionId
    name: str
    task: int | None
    """The task that nobody else may start until then."""
    notice: MessageId | None
    interrupts: bool
    for_good: bool
    attempts: int
    at: int

    @property
    def due_at(self) -> int:
        return self.at + _FIRST_RETRY_MS * ((1 << self.attempts) - 1)


def order(
    tx: Transaction,
    member: Member,
    *,
    task: int | None = None,
    notice: MessageId | None = None,
    for_good: bool = False,
) -> None:
    about = {"team": member.team, "session": member.session, "name": member.name, "task": task}
    interrupts = member.kind == "spawned"
    how = {"notice": notice, "interrupts": interrupts, "for_good": for_good and interrupts}
    tx.execute(team_stops.insert(), {**about, **how, "attempts": 0, "at": tx.now})
    if for_good and interrupts:
        _silence(tx, [member.session])
    tx.notify(teams.topic_of(member.team))


def of_team(tx: Transaction, team_id: str) -> list[Stop]:
    rows = tx.execute(select(team_stops).where(team_stops.c.team == team_id)).mappings()
    return [Stop(**row) for row in rows]


def teams_with_any(tx: Transaction) -> set[str]:
    return set(tx.execute(select(team_stops.c.team)).scalars())


def _family(tx: Transaction, roots: list[SessionId]) -> list[Session]:
    return [*roster.by_ids(tx, roots).values(), *roster.descendants(tx, roots)]


def _silence(tx: Transaction, roots: list[SessionId]) -> None:
    """Remove whatever would start these sessions or their subagents again."""
    ids = list({*roots, *(session.id for session in _family(tx, roots))})
    interruptions.forget(tx, ids)
    approvals.retract_all(tx, ids)
    unanswered.drop_asked_by(tx, ids)
    posting.abandon(tx, ids, "team-deleted")


def _is_over(tx: Transaction, stop: Stop, session: Session | None) -> bool:
    if session is None or not session.live:
        return True
    if stop.interrupts:
        return False
    notice = queue.find(tx, stop.notice) if stop.notice else None
    if notice is None or notice.status not in UNREAD:
        return True
    return stop.at + _PEER_PATIENCE_MS <= tx.now if session.lacks_hooks else not session.running


def _finish(tx: Transaction, stop: Stop) -> None:
    if not tx.execute(team_stops.delete().where(team_stops.c.id == stop.id)).rowcount:
        return
    tx.notify(teams.topic_of(stop.team))
    member = of_session(tx, stop.session)
    if stop.for_good:
        _silence(tx, [stop.session])
    elif member and stop.interrupts and member.turn in ("open", "aborted"):
        taken = tasks.in_status(tx, teams.get(tx, stop.team), TAKEN, tasks.LIMIT)
        has_more = stop.task is None or any(
            member.key == (task.reviewer if task.stage else task.assignee) for task in taken
        )
        (transitions.mark_cut_off if has_more else transitions.mark_free)(tx, member)


def review(tx: Transaction, team_id: str) -> None:
    """Drop those whose session has stopped."""
    stops = of_team(tx, team_id)
    sessions = roster.by_ids(tx, (stop.session for stop in stops))
    for stop in stops:
        if _is_over(tx, stop, sessions.get(stop.session)):
            _finish(tx, stop)


def _due_here(tx: Transaction, team_id: str, process: ProcessId) -> dict[SessionId, list[Stop]]:
    """By the parent through which dsh reaches them."""
    stops = [each for each in of_team(tx, team_id) if each.interrupts and each.due_at <= tx.now]
    stops = [each for each in stops if each.attempts < ATTEMPTS]
    sessions, due = roster.by_ids(tx, (stop.session for stop in stops)), defaultdict(list)
    for stop in stops:
        if (session := sessions.get(stop.session)) and session.holder == process and session.parent:
            due[session.parent].append(stop)
    return due


def _note_outcome(tx: Transaction, stops: list[Stop], stopped: bool) -> None:
    for stop in stops:
        if stopped:
            _finish(tx, stop)
        else:
            own = team_stops.c.id == stop.id
            tx.execute(team_stops.update().where(own).values(attempts=stop.attempts + 1))


async def carry_out(hub: Hub, team_id: str) -> SwitchboardError | None:
    """Interrupt those that this process holds. Returns the host's complaint, if it had one."""
    complaint = None
    for parent, stops in (await hub.store.read(_due_here, team_id, hub.process.id)).items():
        failure = None
        try:
            await hub.host.agents.stop(parent, list({stop.session for stop in stops}))
        except SwitchboardError as error:
            complaint = failure = error
        await hub.events.caught_up()
        await hub.store.write(_note_outcome, stops, failure is None)
    return complaint


async def see_through(
    hub: Hub, team_id: str, sessions: list[SessionId]
) -> tuple[list[SessionId], SwitchboardError | None]:
    """Wait a little for members that were stopped for good. Returns whoever still runs."""

    def have_stopped(tx: Transaction) -> bool | None:
        return not any(each.live for each in _family(tx, sessions)) or None

    complaint = await carry_out(hub, team_id)
    if complaint is None:
        await hub.store.wait_for(have_stopped, "roster", seconds=WAIT_SECONDS)
    for session in await hub.store.read(_family, sessions):
        await hub.get(Delivery).deliver(session.id)  # Unread mail comes back, to be withdrawn.
    await hub.store.write(_silence, sessions)
    return [each.id for each in await hub.store.read(_family, sessions) if each.running], complaint
