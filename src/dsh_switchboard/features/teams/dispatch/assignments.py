"""Giving ready tasks to free members, and restarting the members that a crash has cut off.

A task with an assignee goes to that member. Any other is *offered* to one member at a time, who may
take it or pass.
"""

from dsh_switchboard.core.clock import MINUTE_MS
from dsh_switchboard.features.teams import tasks
from dsh_switchboard.features.teams.actors import THE_SCHEDULER, Actor
from dsh_switchboard.features.teams.diagnosis import member_causes
from dsh_switchboard.features.teams.diagnosis.causes import Code
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import note_mail, stopping, summons
from dsh_switchboard.features.teams.members import Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_members, for_run_agents, phrases
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.tasks import NOBODY, Task, attempts, copies, notes, transitions
from dsh_switchboard.features.teams.tasks.attempts import Outcome
from dsh_switchboard.services.mail import owed_wakes, queue
from dsh_switchboard.services.mail.message import UNREAD, Message
from dsh_switchboard.services.money import turn_caps
from dsh_switchboard.store import Transaction

OFFER_LAPSES_MS = 2 * MINUTE_MS
"""How long an offer stands to an agent that does not report the end of its turn."""
_OFFERS_CONSIDERED = 100

# A member gets an offer under these causes, and a task that is assigned to it under one more.
_TAKES_OFFERS: tuple[Code, ...] = ("idle", "waiting", "deadlock")
_TAKES_ASSIGNED_TASKS: tuple[Code, ...] = (*_TAKES_OFFERS, "turn-error")
# Under these causes an offer stays open, since the member may still take it.
_MAY_YET_ANSWER: tuple[Code, ...] = (
    "working",
    "starting",
    "approval",
    "budget",
    "cut-off",
    "outage",
)
# Under these it is withdrawn, but does not count as a pass, since the member could not answer.
_CANNOT_ANSWER: tuple[Code, ...] = ("paused", "offline", "turn-error", "queued")


def bring_online(tx: Transaction, team: Team) -> None:
    """Have dsh load the parent of a team's members if it is offline, so that they can get work."""
    if team.parent:
        owed_wakes.owe_load(tx, team.parent)


def hand_out(snapshot: Snapshot, finisher: str | None = None) -> Message | None:
    """Give out every task that can be given out now.

    `finisher` is the key of a member that has just finished a task, and the mail for it is
    returned. It is still in its turn, and reading its next task there saves a model request.
    """
    if snapshot.has_lost_captain or not snapshot.has_begun:
        return None
    for member in snapshot.workers:
        _close_offer_if_over(snapshot, member)
        if member_causes.of(snapshot, member).code == "cut-off":
            _restart(snapshot, member)
    for_finisher = None
    for member in snapshot.workers:
        if not (snapshot.tasks_of(member) or snapshot.reviews_of(member)):
            sent = _give_next_task(snapshot, member, has_just_finished=member.key == finisher)
            if member.key == finisher:
                for_finisher = sent
    return for_finisher


def _give_next_task(
    snapshot: Snapshot, member: Member, *, has_just_finished: bool
) -> Message | None:
    """Give a member that holds nothing its next task, or else an offer. Return the mail, if any."""
    code = member_causes.of(snapshot, member).code
    if member.duty:
        return _give_own_task(snapshot, member) if code == "idle" else None
    # A member that has just finished is in its turn with nothing to do. An agent that does not
    # report its turns always counts as working.
    only_seems_busy = code == "working" and (
        has_just_finished or not snapshot.capabilities_of(member).reports_turns
    )
    # An offline guest is still sent a task that is assigned to it. The mail waits until the person
    # opens that session again.
    is_guest_away = code == "offline" and member.is_guest
    if code in _TAKES_ASSIGNED_TASKS or only_seems_busy or is_guest_away:
        for task in tasks.ready_for(snapshot.tx, snapshot.team, member.key):
            if not snapshot.stop_of_last_holder(task) and _has_copy_or_orders_it(snapshot, member):
                return assign(snapshot, THE_SCHEDULER, task, member)
    if (code in _TAKES_OFFERS or only_seems_busy) and member.key not in snapshot.offers:
        return _make_offer(snapshot, member)
    return None


def _give_own_task(snapshot: Snapshot, member: Member) -> Message | None:
    """Give a run's agent the task that it was hired for. It never gets another, or that again."""
    task = snapshot.task_of(member)
    is_its_own = task.ready and task.assignee == member.key and member.summons is None
    is_free = is_its_own and not snapshot.stop_of_last_holder(task)
    if is_free and _has_copy_or_orders_it(snapshot, member):
        return assign(snapshot, THE_SCHEDULER, task, member)
    return None


def _has_copy_or_orders_it(snapshot: Snapshot, member: Member) -> bool:
    """Return whether a member's copy is ready. If not, have it made ready for a later round."""
    if snapshot.is_copy_ready(member):
        return True
    if member.key not in snapshot.offers:  # Otherwise the member may be working in it.
        copies.want_for_next_task(snapshot.tx, snapshot.copy_of(member))
    return False


def assign(
    snapshot: Snapshot, actor: Actor, task: Task, member: Member, text: str | None = None
) -> Message | None:
    """Make a member the holder of a task, and return the mail that tells it.

    There is no mail if the member has claimed the task itself.
    """
    tx, team = snapshot.tx, snapshot.team
    had_offer = attempts.is_on_offer_to(tx, member, task)
    for key, offer in list(snapshot.offers.items()):
        if (key, offer.task) == (member.key, task.number):
            # The member takes what it was offered, so that attempt goes on.
            summons.recall(tx, member.summons)
            del snapshot.offers[key]
        elif key == member.key or offer.task == task.number:
            # This offers the member another task, or offers the task to another member.
            _close_offer(snapshot, snapshot.members[key], "withdrawn")
    message = None
    if actor.key != member.key:
        # The holder works under the caps of whoever created the task, and whoever assigns it.
        caps = turn_caps.union(task.caps, turn_caps.carried_from(tx, actor.session)) or []
        assignment = for_run_agents.assignment if member.duty else for_members.assignment
        words = assignment(snapshot, task, member)
        message = summons.send(snapshot, member, words, caps=caps)
    elif not had_offer and (noted := phrases.notes_on(tx, task)):
        # A member that takes a task by itself has had no prompt with the notes.
        note_mail.send(snapshot, task, member, "\n\n".join(noted))
    attempt = transitions.claim(
        tx, team, actor, task, member, message.id if message else None, text
    )
    snapshot.taken.append(task)
    if snapshot.branch:
        copies.give_to(tx, snapshot.copy_of(member), attempt)
    return message


def _restart(snapshot: Snapshot, member: Member) -> None:
    summons.send(snapshot, member, for_members.after_crash(snapshot, member))
    member_transitions.mark_restarted(snapshot.tx, member, snapshot.host_of(member))


def _make_offer(snapshot: Snapshot, member: Member) -> Message | None:
    tx, team = snapshot.tx, snapshot.team
    on_offer = {offer.task for offer in snapshot.offers.values()}
    for task in tasks.ready_for(tx, team, NOBODY, _OFFERS_CONSIDERED):
        is_free = task.number not in on_offer and not snapshot.stop_of_last_holder(task)
        if is_free and member.key not in (*task.declined, task.reviewer):
            if not _has_copy_or_orders_it(snapshot, member):
                return None
            snapshot.offers[member.key] = transitions.offer(tx, task, member)
            words = for_members.offer(snapshot, task, member)
            return summons.send(snapshot, member, words, caps=task.caps or [])
    return None


def _close_offer_if_over(snapshot: Snapshot, member: Member) -> None:
    """Close a member's offer if the member has passed on it, cannot answer, or it is outdated."""
    offer = snapshot.offers.get(member.key)
    if offer is None:
        return
    tx, team = snapshot.tx, snapshot.team
    task = tasks.numbered(tx, team, [offer.task])[offer.task]
    code = member_causes.of(snapshot, member).code
    message = queue.find(tx, member.summons) if member.summons else None
    is_outdated = not task.ready or task.assignee != NOBODY
    # A usage limit may last for days, in which another member can do the task.
    cannot_answer = code in _CANNOT_ANSWER or member_causes.waits_for_limit(snapshot, member)
    if is_outdated or cannot_answer or message is None:
        _close_offer(snapshot, member, "withdrawn")
        return
    # A member that waits has not passed if it has yet to read the offer, or if it waits for a
    # background job, which may be part of the task.
    is_under_way = code == "waiting" and (message.status in UNREAD or member.job)
    has_lapsed = (
        not snapshot.capabilities_of(member).reports_turns
        and message.created_at + OFFER_LAPSES_MS <= tx.now
    )
    if has_lapsed or not (code in _MAY_YET_ANSWER or is_under_way):
        transitions.pass_on(tx, team, member.actor, task)
        _close_offer(snapshot, member, "passed")


def take_offer_back(snapshot: Snapshot, task: Task, actor: Actor) -> None:
    """Withdraw the offer of a task. A member that has read it may be working, and is stopped."""
    for key, offer in list(snapshot.offers.items()):
        # The member need not be told if it made the change itself, or is now to get the task.
        if offer.task != task.number or key in (actor.key, task.assignee):
            continue
        member = snapshot.members[key]
        was_still_queued = summons.recall(snapshot.tx, member.summons)
        _close_offer(snapshot, member, "withdrawn")
        if not was_still_queued:
            stopping.take_off_task(snapshot.tx, member, task, for_members.taken_away(actor, task))


def _close_offer(snapshot: Snapshot, member: Member, outcome: Outcome) -> None:
    tx = snapshot.tx
    summons.recall(tx, member.summons)
    offer = snapshot.offers.pop(member.key)
    transitions.end_offer(tx, offer, outcome)
    notes.call_off(tx, tasks.numbered(tx, snapshot.team, [offer.task])[offer.task], member.session)
    copy = snapshot.copy_of(member)
    if copy.ready_at:
        copies.mark_touched(tx, copy)  # The member may have begun the task.
