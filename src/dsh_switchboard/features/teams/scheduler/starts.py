"""Starting members' sessions, also after a crash, a wait for room, or a change of captain.

A start has three steps, since no transaction may wait on dsh: the member is reserved in the store,
its driver starts it, and the reservation is settled. The call that adds a member usually does all
three. If it cannot, the scheduler asks the driver what became of the reservation, and finishes it.
"""

from collections.abc import Callable
from functools import partial

from dsh_switchboard.core import credentials
from dsh_switchboard.core.errors import Refusal, SwitchboardError
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.features.teams import controls, members, plan_files, runs
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.actors import THE_SCHEDULER
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import stopping, summons
from dsh_switchboard.features.teams.members import LEFT_TO_SCHEDULER, Duty, Member
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import for_captains, for_members, for_run_agents, outbox
from dsh_switchboard.features.teams.records import Team
from dsh_switchboard.features.teams.scheduler import first_turns
from dsh_switchboard.features.teams.scheduler.first_turns import Trigger
from dsh_switchboard.features.teams.tasks import attempts, copies
from dsh_switchboard.host.agents import Confinement, NewAgent, Toolset
from dsh_switchboard.services.agents import drivers, dsh
from dsh_switchboard.services.agents.driver import Start
from dsh_switchboard.services.approvals import approvals
from dsh_switchboard.services.holds import enforcing, interruptions
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.landing.branch import Branch, beside
from dsh_switchboard.services.landing.branch_git import copy_of
from dsh_switchboard.services.mail import queue
from dsh_switchboard.services.mail.message import UNREAD
from dsh_switchboard.services.workspaces.surroundings import CAN_GRANT_SEVERAL
from dsh_switchboard.store import Transaction

# After these refusals the member stays reserved, and the scheduler tries again.
_NOT_YET = ("no-free-slot", "domain-paused")
# These refusals are about the parent or dsh, and not about the member. Those in capitals are dsh's
# own codes.
_NOT_THE_MEMBERS_FAULT = (
    "session-offline",
    "host-error",
    "cancelled",
    "PARENT_UNAVAILABLE",
    "ACTIVATION_CLOSING",
)
_REPORTING = ["task_report", "ask_person"]
_JUDGING = Toolset(allowed=[*dsh.READING_TOOLS, "team_review_task"], ending=["team_review_task"])
_TOOLS_FOR: dict[Duty, Toolset] = {
    "task": Toolset(allowed=[*dsh.EDITING_TOOLS, *_REPORTING], ending=_REPORTING),
    "review": _JUDGING,
    "final-review": _JUDGING,
    "plan": Toolset(allowed=list(dsh.READING_TOOLS), ending=[]),
}


def _is_in_team(tx: Transaction, member: Member) -> bool:
    return members.of_session(tx, member.session) is not None


def _parent_for(team: Team, member: Member) -> SessionId | None:
    """Return the parent under which to start a member. A top-level member stays top-level."""
    return team.parent if member.parent else None


async def start(hub: Hub, member: Member) -> str | None:
    """Start a reserved member, and return None.

    If it cannot start yet, leave it to the scheduler, and return the reason in words.
    """
    team, branch, agent, trigger = await hub.store.read(_read_start, member)
    if branch:
        confinement = await _confinement(hub, branch, member)
        agent = agent.model_copy(update={"confinement": confinement})
    parent = _parent_for(team, member)
    driver = drivers.for_route(hub, agent.rights.route, parent, team.directory)
    try:
        await driver.start(agent)
    except Refusal as refusal:
        if refusal.reason not in _NOT_YET:
            raise
        if member.reserved_by != LEFT_TO_SCHEDULER:
            await settle(hub, member_transitions.leave_start_to_scheduler, member)
        return refusal.message
    await settle(hub, partial(_mark_started, parent=parent, trigger=trigger), member)
    return None


def _read_start(tx: Transaction, member: Member) -> tuple[Team, Branch | None, NewAgent, Trigger]:
    if not _is_in_team(tx, member):
        raise Refusal("no-team", "The team has been deleted, or the member removed.")
    snapshot = Snapshot(tx, teams.get(tx, member.team))
    trigger: Trigger
    if member.duty:
        prompt, trigger = "", "mail"  # A run's agent gets its task as mail.
    elif member.history_of is None:
        prompt = for_members.welcome(snapshot, member)
        trigger = first_turns.trigger_for(snapshot, member)
    else:
        # The member is moving to a new captain. It starts a turn only if it has work to go on with.
        prompt = for_members.moved(snapshot, member)
        has_task = snapshot.owes_work(member) or member.key in snapshot.offers
        trigger = "prompt" if has_task or member.turn == "open" else "mail"
    assert member.rights
    agent = NewAgent(
        id=member.session,
        label=f"{member.name} ({member.role})",
        prompt=prompt,
        instructions=for_run_agents.instructions(snapshot, member) if member.duty else "",
        rights=member.rights,
        waits=trigger != "prompt",
        history_of=member.history_of,
        tools=_TOOLS_FOR[member.duty] if member.duty else None,
    )
    return snapshot.team, snapshot.branch, agent, trigger


async def _confinement(hub: Hub, branch: Branch, member: Member) -> Confinement:
    """Make a member's copy if need be, and return the sandbox that keeps the member in it."""
    path = copies.path_of(branch, member)
    if member.duty == "review":
        path = beside(path, "review")
    copy = copy_of(branch, hub.host.commands, path)
    await copy.ensure(branch.head)
    surroundings = copy.surroundings_with_cache
    # A member that is read-only must still be able to run the tests on the work that it reviews.
    writable = (*surroundings.writable, beside(path, "review")) if CAN_GRANT_SEVERAL else ()
    return Confinement(
        root=str(copy.root),
        writable=[str(each) for each in writable],
        directory=str(copy.directory),
        readable=[str(each) for each in (*surroundings.readable, plan_files.folder_of(branch))],
        # The person may log in to a forge, or make a key, while the member lives.
        hidden=list(dict.fromkeys(map(str, (*surroundings.hidden, *credentials.paths())))),
        env=surroundings.variables() | {"PATH": surroundings.members_path(copy.directory)},
    )


def _mark_started(
    tx: Transaction, member: Member, parent: SessionId | None, trigger: Trigger
) -> None:
    if not _is_in_team(tx, member):  # It was removed while it was being started.
        stopping.order(tx, member, for_good=True)
        return
    member_transitions.mark_started(tx, member, parent)
    if member.duty:
        _brief_if_in_mid_task(tx, member)
    elif trigger == "offer":
        snapshot = Snapshot(tx, teams.get(tx, member.team))
        first_turns.expect_offer(snapshot, snapshot.members[member.key])


def _brief_if_in_mid_task(tx: Transaction, member: Member) -> None:
    """Tell a run's agent its whole task, if its session has replaced one that had begun that."""
    snapshot = Snapshot(tx, teams.get(tx, member.team))
    member = snapshot.members[member.key]
    if snapshot.work_of(member) and not snapshot.waits_for_room(member):
        summons.send(snapshot, member, for_run_agents.in_new_session(snapshot, member))


async def settle(hub: Hub, record: Callable[[Transaction, Member], None], member: Member) -> None:
    """Record what became of a reservation, now or, if the store is down, once it is back."""
    try:
        await hub.store.write(record, member)
    except SwitchboardError:
        hub.events.queue(partial(hub.store.write, record, member))


async def finish_reservation(hub: Hub, team: Team, member: Member) -> None:
    """Find out what became of a reservation that no call is serving, and finish it."""
    store = hub.store
    parent = _parent_for(team, member)
    if member.rights is None and member.history_of is None:
        await store.write(_give_up, member, "a restart came before it was allowed. Add it again.")
        return
    if member.rights is None and parent:  # The rights of an imported member were never recorded.
        rights = await hub.host.agents.rights(parent)
        await store.write(member_transitions.grant_rights, member, rights)
    driver = drivers.for_session(hub, member.session, parent)
    progress = await driver.check_start(member.session)
    # A run can go on with another program than the one that its last launch was starting.
    is_replaced = member.rights and member.agent != drivers.agent_of(hub, member.session)
    if progress is Start.DONE and not is_replaced:
        await store.write(_mark_found_started, member, parent)
    elif progress is not Start.NOT_BEGUN:
        await driver.stop([member.session])
        await store.write(_renew_session, member)
    else:
        await _start_afresh(hub, team, member)


async def _start_afresh(hub: Hub, team: Team, member: Member) -> None:
    await enforcing.push(hub)  # dsh must know whose budget the new session spends.
    try:
        why_not_yet = await start(hub, member)
    except Refusal as refusal:
        # A member that is moving to a new captain has a conversation to lose, so it is given up
        # less readily. Raising leaves it reserved, and a later round tries again.
        may_move_later = member.history_of and refusal.reason in _NOT_THE_MEMBERS_FAULT
        if refusal.is_store_failure or may_move_later:
            raise
        await hub.store.write(_give_up, member, refusal.message)
        return
    if why_not_yet:
        return
    if member.history_of and not await hub.host.sessions.exists(member.history_of):
        await hub.store.write(outbox.add, team, for_captains.lost_history(member), urgent=True)


def _mark_found_started(tx: Transaction, member: Member, parent: SessionId | None) -> None:
    member_transitions.mark_started(tx, member, parent)
    if member.turn is None:  # Its first turn may have been lost with the crash.
        member_transitions.mark_cut_off(tx, member)


def _give_up(tx: Transaction, member: Member, why: str) -> None:
    """Remove a member that cannot be started, and tell the captain why."""
    if not _is_in_team(tx, member):
        return
    team = teams.get(tx, member.team)
    if member.duty:  # The next agent would fail in the same way, so the run ends.
        runs.note_problem(tx, team.id, f"An agent cannot be started. {why}")
        return
    if member.history_of:  # It has worked in the team before, so it may hold tasks to be freed.
        controls.remove_member(tx, team, THE_SCHEDULER, member)
    else:
        drop_reservation(tx, member)
    outbox.add(tx, team, for_captains.not_started(member, why), urgent=True)


def drop_reservation(tx: Transaction, member: Member) -> None:
    """Remove a member that never started. Its tasks wait for it to be added again."""
    if _is_in_team(tx, member):
        copies.forget(tx, member.team, member.key)
    member_transitions.remove(tx, member)


def move_to_new_captain(snapshot: Snapshot) -> None:
    """Give new sessions to the members that are still a former captain's subagents.

    dsh resumes a subagent only under its own parent. A member that is at work is moved when it next
    rests, unless its old parent is archived or held, which would hold the member up too.
    """
    tx, holds = snapshot.tx, snapshot.holds
    for member in snapshot.workers:
        # A member with a pause of its own stays, since a new session would escape that pause.
        is_paused = ("session", member.session) in holds.pauses.by_scope_and_key
        if not snapshot.is_left_behind(member) or is_paused or snapshot.is_stopping(member):
            continue
        session, parent = snapshot.sessions.get(member.session), snapshot.root_of(member)
        if session is None or not session.live:
            _move(tx, member)
        elif parent:
            # A member that is stopped is unloaded, so a later round moves it.
            hold = holds.on(parent)
            if parent.archived or (hold and not hold.only_lacks_price):
                stopping.order(tx, member)


def _move(tx: Transaction, member: Member) -> None:
    """Detach a member from its old session, so that the scheduler starts it in a new one."""
    # dsh ends a turn as `blocked` when it refuses a step, as it does under an archived parent.
    if member.turn in ("aborted", "blocked"):
        member_transitions.mark_cut_off(tx, member)
    interruptions.forget(tx, [member.session])
    approvals.retract_all(tx, [member.session])
    member_transitions.leave_session(tx, member)
    _renew_session(tx, member)


def replace_lost_session(tx: Transaction, member: Member) -> None:
    """Have a run's agent started anew in its copy, since its conversation cannot be loaded."""
    unread = list(queue.matching(tx, UNREAD, recipient=member.session))
    queue.change(tx, unread, status="withdrawn", reason="the session is lost")
    member_transitions.set_question(tx, member, None)
    member_transitions.leave_start_to_scheduler(tx, member)
    _renew_session(tx, member)


def _renew_session(tx: Transaction, member: Member) -> None:
    """Give a reserved member a new session id, since dsh starts no session with an old one."""
    unread = list(queue.matching(tx, UNREAD, recipient=member.session))
    member_transitions.renew_session(tx, member, members.new_session_id())
    attempts.follow_member(tx, member)
    queue.change(tx, unread, recipient=member.session, status="pending", batch=None)
