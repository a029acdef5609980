"""The tool with which a session waits for mail or for a task, at no cost in model requests."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

import anyio
from pydantic import Field

from dsh_switchboard.core.arguments import Arguments, Name, clamped
from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.core.ids import PERSON, SWITCHBOARD
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.features.teams import members, tasks
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import (
    member_causes,
    task_causes,
)
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.members import Member, former
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import outbox
from dsh_switchboard.features.teams.scheduler import stalls
from dsh_switchboard.features.teams.tasks import (
    dependencies,
)
from dsh_switchboard.services.hub import Call
from dsh_switchboard.services.mail import queue, reservations
from dsh_switchboard.store import Transaction

_MAYBE_QUEUED = "If it does not follow this result, end your turn to read it."
# dsh runs only so many subagents at a time, each in a *slot*. A waiting member is told to give up
# its slot once another has needed one for this long.
_SLOT_PATIENCE_MS = 3 * SECOND_MS


class Wait(Arguments):
    member_id: Name | None = Field(None, description="For its mail.")
    task_id: Name | None = Field(None, description="Until it ends.")
    timeout_seconds: Annotated[int, clamped(600, 3600)] = 600


class Woken(Receipt):
    woken_by: Literal[
        "message",
        "task-completed",
        "task-failed",
        "task-cancelled",
        "task-stalled",
        "team-deleted",
        "deadlock",
        "slot-needed",
        "timeout",
    ]
    from_: str | None = Field(None, serialization_alias="from")
    task_id: str | None = None
    after_seconds: int | None = None
    cycle: list[str] | None = None
    note: str | None = None
    news: list[str] | None = None


@tool(EVERYONE, chatter=True)
async def team_wait(call: Call, args: Wait) -> Woken:
    """ "Wait for my team": for mail, or a task's end. Never poll."""
    seconds = int(call.may_wait(min(args.timeout_seconds, 3600)))
    me, woken, since = await call.store.write(_begin, call, args, seconds)
    try:
        woken = woken or await _wait(call, me, since, seconds)
    finally:
        with anyio.CancelScope(shield=True):
            await call.store.write(member_transitions.end_wait, me)
    if me.is_captain and (lines := await call.store.write(_take_captains_news, call, me)):
        woken.news = lines
    return woken


def _begin(
    tx: Transaction, call: Call, args: Wait, seconds: int
) -> tuple[Member, Woken | None, int]:
    """Record the wait. Return the caller, a receipt if the wait is already over, and the time.

    This is one transaction, so if two members wait for each other, exactly the second is refused.
    """
    team, me = members.require(tx, call.session_id)
    awaited = None
    if args.member_id:
        awaited = members.named(members.of_team(tx, team), args.member_id).key
    number = tasks.get(tx, team, args.task_id).number if args.task_id else None
    until = tx.now + seconds * SECOND_MS
    member_transitions.begin_wait(tx, me, call.hub.process.id, until, awaited, number)
    woken = _why_over(tx, me, tx.now)
    if woken and woken.woken_by == "task-completed":
        woken.note = "The task was completed before the wait began."
    if woken and woken.cycle:
        member_transitions.note_cycle(tx, me, " → ".join(woken.cycle))
    if woken:
        member_transitions.end_wait(tx, me)
    return me, woken, tx.now


async def _wait(call: Call, me: Member, since: int, seconds: int) -> Woken:
    """Wait for a reason in the store, a message in dsh's own inbox, or the timeout."""
    from_host: list[Woken] = []

    async def hear_host(waiting: anyio.CancelScope) -> None:
        # dsh's own messages, the person's among them, never pass through the store.
        with suppress(SwitchboardError):
            sender = await call.host.teams.next_input(me.session) or PERSON
            from_host.append(Woken(woken_by="message", from_=sender, note=_MAYBE_QUEUED))
            waiting.cancel()

    woken = None
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(hear_host, tasks.cancel_scope)
        # A wait for a member or a task can end with any change to the team. A wait for any mail
        # needs to hear only of sessions that join or leave.
        team_topic = teams.topic_of(me.team) if _has_target(me) else teams.TOPIC
        topics = [f"mail:{me.session}", team_topic]
        # If the store is down, the write that ends the wait says so.
        with suppress(SwitchboardError):
            look = partial(_why_over, me=me, since=since)
            woken = await call.store.wait_for(look, *topics, seconds=seconds)
        tasks.cancel_scope.cancel()
    if woken:
        return woken
    return from_host[0] if from_host else Woken(woken_by="timeout", after_seconds=seconds)


def _has_target(member: Member) -> bool:
    """Return whether a member waits for a certain member or task, and not just for any mail."""
    return bool(member.wait_member or member.wait_task)


def _take_captains_news(tx: Transaction, call: Call, me: Member) -> list[str]:
    """Take the news that waits for a captain. It goes into this receipt, which saves a wake."""
    team = teams.get(tx, me.team)
    if team.captain != me.session:
        return []
    if team.ended_at is None:
        stalls.report(Snapshot(tx, team), call.hub.process.id)
    return outbox.take(tx, team)


def _why_over(tx: Transaction, me: Member, since: int) -> Woken | None:
    """Return the reason for which a wait that began at `since` is over, if there is one."""
    team = teams.get(tx, me.team)
    if team.ended_at:
        return Woken(woken_by="team-deleted")
    snapshot = Snapshot(tx, team)
    has_left_team = all(each.session != me.session for each in snapshot.members.values())
    if has_left_team:
        return Woken(woken_by="team-deleted", note=former.refusal(tx, me.session).message)
    return (
        _task_ended(snapshot, me)
        or _mail(snapshot, me, since)
        or _deadlock(snapshot, me)
        or _slot_needed(snapshot, me)
    )


def _task_ended(snapshot: Snapshot, me: Member) -> Woken | None:
    """End the wait if the awaited task is completed, or it or one that it needs cannot go on."""
    if me.wait_task is None:
        return None
    tx, team, wanted = snapshot.tx, snapshot.team, f"t{me.wait_task}"
    awaited = tasks.get(tx, team, wanted)
    if awaited.status == "completed":
        return Woken(woken_by="task-completed", task_id=wanted)
    failed_ancestor = dependencies.dead_ends_above(tx, team, [awaited]).values()
    held_on_the_way = dependencies.leading_to(tx, awaited, snapshot.taken)
    suspects = [*failed_ancestor, *held_on_the_way, awaited]
    for task in sorted(suspects, key=lambda task: task.number):
        via = "" if task.id == wanted else f", and {wanted} depends on it"
        if task.status in tasks.DEAD_ENDS:
            output = tasks.texts(snapshot.tx, task).output
            return Woken(
                woken_by="task-failed" if task.status == "failed" else "task-cancelled",
                task_id=task.id,
                note=f"{task.id} is {task.status}{via}. {(output or '')[:2000]}".strip(),
            )
        cause = task_causes.of(snapshot, task) if task.status in tasks.TAKEN else None
        if cause and cause.code == "turn-error":
            note = f"{task.id} is not moving{via}: {cause.text}"
            return Woken(woken_by="task-stalled", task_id=task.id, note=note)
    return None


def _mail(snapshot: Snapshot, me: Member, since: int) -> Woken | None:
    """End the wait if there is mail that the member can read as soon as this call returns.

    In dsh that is mail in the session's inbox. For a peer it is queued mail that it could fetch.
    """
    tx = snapshot.tx
    fetches_mail = snapshot.capabilities_of(me).fetches_mail
    if fetches_mail:
        peer = snapshot.sessions[me.session]
        ready = [
            message
            for message in queue.oldest_pending(tx, me.session, reservations.WINDOW)
            if message.passes_pause
            or not snapshot.holds.pauses.between(message.sender, peer, message.domain)
        ]
    else:
        ready = [each for each in queue.handed_over(tx, me.session) if each.status == "delivered"]
    awaited = snapshot.members.get(me.wait_member or "")
    # A wait for one member's mail also ends for mail from whoever leads.
    senders_that_count = [snapshot.team.sender, PERSON, SWITCHBOARD]
    if awaited:
        senders_that_count.append(awaited.session)
    for message in ready:
        # Mail in the mode `followup` stays unread until the turn ends. So it ends only the wait
        # during which it came, and not every later one in that turn.
        fresh = message.mode == "steer" or message.changed_at >= since or fetches_mail
        wanted = awaited is None or message.sender in senders_that_count
        # No more mail is handed over while the inbox is full, so the awaited mail could not come.
        is_inbox_full = len(ready) >= reservations.WINDOW
        if (message.wakes and fresh and wanted) or is_inbox_full:
            woken = Woken(woken_by="message", from_=message.sender)
            if fetches_mail:
                woken.note = "Read it with mailbox_check."
            elif message.mode == "followup":
                woken.note = "End your turn to read it."
            return woken
    return None


def _deadlock(snapshot: Snapshot, me: Member) -> Woken | None:
    """End the wait if it could only be ended by members who are themselves waiting for this one."""
    if not _has_target(me):
        return None
    waiters = {each.key: each for each in snapshot.members.values() if snapshot.is_waiting(each)}
    waiters[me.key] = me
    # A waiter that has mail, or that waits for any mail, is not stuck, and so is left out.
    ways_out = {
        key: _ways_out(snapshot, member)
        for key, member in waiters.items()
        if _has_target(member) and not _mail(snapshot, member, snapshot.tx.now)
    }
    # Assume that all are stuck, and free each one that has a way out which needs no stuck member.
    stuck = set(ways_out)
    while True:
        freed = {key for key in stuck if any(stuck.isdisjoint(way) for way in ways_out[key])}
        if not freed:
            break
        stuck -= freed
    if me.key not in stuck:
        return None
    # Follow who waits for whom until a member comes up for the second time.
    cycle = [me.key]
    while len(cycle) == len(set(cycle)):
        first_way = ways_out[cycle[-1]][0]
        cycle.append(next(key for key in first_way if key in stuck))
    names = [snapshot.members[key].name for key in cycle]
    note = f"This wait could never end: {' → '.join(names)}. Write to them, or do your part first."
    return Woken(woken_by="deadlock", cycle=names, note=note)


def _ways_out(snapshot: Snapshot, member: Member) -> list[list[str]]:
    """Return each way in which a member's wait can end, as the keys of all who must act for it."""
    ways = []
    if member.wait_member:
        ways.append([member.wait_member])
    if member.wait_task:
        ways.append(_busy_members_needed_for(snapshot, member.wait_task))
    return ways


def _busy_members_needed_for(snapshot: Snapshot, number: int) -> list[str]:
    """Return the members that are busy, and must do some work before a task can be completed."""
    busy = {task.assignee for task in snapshot.taken if not task.stage}
    awaited = tasks.numbered(snapshot.tx, snapshot.team, [number])[number]
    return dependencies.assignees_leading_to(snapshot.tx, awaited, busy)


def _slot_needed(snapshot: Snapshot, me: Member) -> Woken | None:
    """End a subagent's wait if another member cannot start for lack of room.

    dsh runs only a few subagents of one parent at a time, and one that waits keeps its slot. If it
    ends its turn instead, mail resumes it just as well.
    """
    # A top-level session takes no slot, and no mail would resume one that waits for a task's end.
    if me.parent is None or me.wait_task:
        return None
    for member in snapshot.workers:
        since = _needs_slot_since(snapshot, member)
        if since and since + _SLOT_PATIENCE_MS <= snapshot.tx.now:
            note = f"{member.name} needs your place in dsh. End your turn: mail will resume you."
            return Woken(woken_by="slot-needed", note=note)
    return None


def _needs_slot_since(snapshot: Snapshot, member: Member) -> int | None:
    """Return the time since which a member has been due to start or resume, if it is."""
    session = snapshot.sessions.get(member.session)
    if member.rights is None or (session and session.live):
        return None
    if member_causes.of(snapshot, member).code != "starting":
        return None
    if member.reserved_by:
        return member.created_at
    queued = queue.oldest_pending(snapshot.tx, member.session, 1)
    return queued[0].created_at if queued else None
