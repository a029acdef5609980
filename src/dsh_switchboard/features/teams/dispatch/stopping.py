"""Interrupting a member that has lost its task, and stopping one that has left the team.

1. `order` stores a stop, in the transaction that takes the task away.
2. `carry_out`, in the process that has the member loaded, calls the member's driver. That cancels
   its turn, and ends its subagents and commands (see `services.agents.driver`).
3. The stop is deleted. Only then may another member start the task.

A guest has no driver, since it is the person's own session. It is only sent a notice, and counts as
stopped once it has read that, or is idle.
"""

from collections import defaultdict
from functools import partial

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import MessageId, SessionId
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.members import Member, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.members.stops import Stop
from dsh_switchboard.features.teams.tasks import Task, billing
from dsh_switchboard.services.agents import capabilities, drivers
from dsh_switchboard.services.agents.driver import Driver
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.holds import interruptions, pauses
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import carry_on, posting, queue, reservations, unanswered
from dsh_switchboard.services.mail.delivery import Delivery
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.services.sessions.roster import Session
from dsh_switchboard.store import Transaction

WAIT_SECONDS = 5
# A guest that does not report its turns is taken to have stopped after this long.
_GUEST_PATIENCE_MS = 2 * MINUTE_MS


def order(
    tx: Transaction,
    member: Member,
    *,
    task: int | None = None,
    notice: MessageId | None = None,
    for_good: bool = False,
) -> None:
    """Record that a member must stop. The process that has it loaded then calls `carry_out`."""
    stops.add(tx, member, task=task, notice=notice, for_good=for_good)
    if for_good and member.has_driver:
        _keep_from_starting(tx, [member.session])


def take_off_task(tx: Transaction, member: Member, task: Task, text: str | None) -> None:
    """Have a member interrupted in its work on a task, if it can be, and mail it any `text`."""
    tag = teams.topic_of(member.team)
    notice = posting.notify(tx, member.session, text, wakes=False, tag=tag) if text else None
    order(tx, member, task=task.number, notice=notice.id if notice else None)
    billing.keep_on_task(tx, member, task)
    finish_those_over(tx, member.team)


def _with_subagents(tx: Transaction, roots: list[SessionId]) -> list[Session]:
    return [*roster.by_ids(tx, roots).values(), *roster.descendants(tx, roots)]


def _keep_from_starting(tx: Transaction, roots: list[SessionId]) -> None:
    """Remove all that could start a turn in these sessions or their subagents."""
    ids = list({*roots, *(session.id for session in _with_subagents(tx, roots))})
    interruptions.forget(tx, ids)
    approvals.retract_all(tx, ids)
    unanswered.drop_asked_by(tx, ids)
    posting.abandon(tx, ids, "team-deleted")


def finish_those_over(tx: Transaction, team_id: str) -> None:
    """Finish each stop that needs no driver: its session is offline, or is a guest that stopped."""
    open_stops = stops.of_team(tx, team_id)
    sessions = roster.by_ids(tx, (stop.session for stop in open_stops))
    for stop in open_stops:
        if _is_over(tx, stop, sessions.get(stop.session)):
            _finish(tx, stop)
    _lift_pause_once_ended(tx, team_id)


def _lift_pause_once_ended(tx: Transaction, team_id: str) -> None:
    """Remove the pause on a team that has ended. Until all have stopped, a halt must hold them."""
    is_paused = ("team", team_id) in pauses.Pauses(tx).by_scope_and_key
    if is_paused and teams.get(tx, team_id).ended_at and not stops.of_team(tx, team_id):
        pauses.remove(tx, "team", team_id)
        carry_on.release(tx)
        reservations.release_unpaused(tx)


def _is_over(tx: Transaction, stop: Stop, session: Session | None) -> bool:
    if session is None or not session.live:
        return True
    if stop.interrupts:
        return False  # `carry_out` finishes this one, once the driver has stopped the session.
    notice = queue.find(tx, stop.notice) if stop.notice else None
    if notice is None or notice.status not in UNREAD:
        return True
    if capabilities.of(session).reports_turns:
        return not session.running
    return stop.at + _GUEST_PATIENCE_MS <= tx.now


def _finish(tx: Transaction, stop: Stop) -> None:
    """Delete a stop that is over, and record whether its member has anything to carry on with."""
    if not stops.remove(tx, stop):
        return
    if stop.for_good:
        _keep_from_starting(tx, [stop.session])
        return
    member = members.of_session(tx, stop.session)
    if member is None:
        return
    billing.update(tx, member.team, member.key)
    if stop.interrupts and member.turn in ("open", "aborted"):
        # The interruption has ended the member's whole turn, which may have been for other work.
        # A stop that names no task was only for a move to a new captain, and took no work away.
        if stop.task is None or _has_other_work(tx, member):
            member_transitions.mark_cut_off(tx, member)
        else:
            member_transitions.mark_free(tx, member)


def _has_other_work(tx: Transaction, member: Member) -> bool:
    for task in tasks.in_status(tx, teams.get(tx, member.team), tasks.TAKEN, tasks.LIMIT):
        at_work = task.reviewer if task.stage else task.assignee
        if at_work == member.key:
            return True
    return False


Batches = dict[tuple[SessionId | None, bool, type[Driver]], list[Stop]]
"""Stops by their session's parent, `for_good` and kind of driver. One call does each batch."""


def _due_in(tx: Transaction, team_id: str, hub: Hub) -> Batches:
    due = [
        stop
        for stop in stops.of_team(tx, team_id)
        if stop.interrupts and stop.due_at <= tx.now and stop.tries < stops.TRIES
    ]
    sessions = roster.by_ids(tx, (stop.session for stop in due))
    batches: Batches = defaultdict(list)
    for stop in due:
        session = sessions.get(stop.session)
        if session and session.holder == hub.process.id:
            kind = type(drivers.for_session(hub, session.id, session.parent))
            batches[session.parent, stop.for_good, kind].append(stop)
    return batches


def _note_outcome(tx: Transaction, batch: list[Stop], has_stopped: bool) -> None:
    for stop in batch:
        if has_stopped:
            _finish(tx, stop)
        else:
            stops.note_failed_try(tx, stop)
    _lift_pause_once_ended(tx, batch[0].team)


async def carry_out(hub: Hub, team_id: str) -> SwitchboardError | None:
    """Interrupt the sessions that must stop and are loaded here. Return any error of a driver."""
    last_error = None
    batches = await hub.store.read(_due_in, team_id, hub)
    for (parent, for_good, _kind), batch in batches.items():
        driver = drivers.for_session(hub, batch[0].session, parent)
        end = driver.stop if for_good else driver.interrupt
        has_stopped = True
        try:
            await end(list({stop.session for stop in batch}))
        except SwitchboardError as error:
            has_stopped = False
            last_error = error
        await hub.events.caught_up()  # `_finish` must see the end of the interrupted turn.
        await hub.store.write(_note_outcome, batch, has_stopped)
    return last_error


async def wait_until_stopped(
    hub: Hub, team_id: str, sessions: list[SessionId]
) -> tuple[list[SessionId], SwitchboardError | None]:
    """Wait a few seconds for members that were ordered to stop for good.

    Return those of their sessions and subagents that still run, and a driver's error, if any.
    """

    def have_stopped(tx: Transaction) -> bool | None:
        """Return True once all are unloaded, or idle and archived. None means to wait on."""
        for session in _with_subagents(tx, sessions):
            if session.live and (session.running or not session.archived):
                return None
        return True

    stop_in_time = partial(hub.store.wait_for, have_stopped, "roster", seconds=WAIT_SECONDS)
    error = await carry_out(hub, team_id)
    had_stopped = error is None and await stop_in_time()
    # A round of delivery asks dsh what became of the mail that these sessions were handed. What
    # they never read goes back into the queue, from which `_keep_from_starting` withdraws it.
    for session in await hub.store.read(_with_subagents, sessions):
        await hub.get(Delivery).deliver(session.id)
    await hub.store.write(_keep_from_starting, sessions)
    # A session whose start was under way may have come up since. The scheduler then stops it.
    if had_stopped and await stop_in_time():
        return [], None
    everyone = await hub.store.read(_with_subagents, sessions)
    return [session.id for session in everyone if session.running], error
