"""Keeps dsh and the teams in step: it records members' turns, and gives the shim what it needs.

The shim gets that ahead of time, so that no step of a model has to wait for Python.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.core.process import Process
from dsh_switchboard.features.teams import branches, members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.diagnosis import offline
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.dispatch import assignments
from dsh_switchboard.features.teams.members import Member, former, stops
from dsh_switchboard.features.teams.members import transitions as member_transitions
from dsh_switchboard.features.teams.notices import briefs, for_run_agents
from dsh_switchboard.features.teams.run_rules import turn_ends
from dsh_switchboard.features.teams.scheduler import outages, usage_limits
from dsh_switchboard.features.teams.tasks import attempts, copies, history
from dsh_switchboard.host.sessions import (
    HostStarted,
    RunningChanged,
    SessionInfo,
    SessionLoaded,
    TurnEnded,
)
from dsh_switchboard.host.teams import Watched
from dsh_switchboard.host.wire import Event
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.mail import owed_wakes, posting
from dsh_switchboard.services.sessions import roster
from dsh_switchboard.store import Transaction


def _watched(tx: Transaction, team_id: str) -> Watched:
    """Return each session's brief, and the members whose turns' ends must not wake the captain."""
    snapshot = Snapshot(tx, teams.get(tx, team_id))
    write_briefs = for_run_agents.after_compaction if snapshot.run else briefs.after_compaction
    return Watched(
        team=team_id,
        quiet=[member.session for member in snapshot.workers if member.parent],
        briefs={} if snapshot.team.ended_at else write_briefs(snapshot),
    )


def _folders_of_unconfined(tx: Transaction, team_id: str) -> dict[SessionId, str] | None:
    """Return the folder of the captain's and each guest's copy, if the team has copies here.

    Their sandboxes cover only their own workspaces, so each must be allowed to write that folder.
    """
    branch = branches.of(tx, team_id)
    if branch is None or branch.machine != tx.machine:
        return None
    return {
        member.session: str(copies.path_of(branch, member).parent)
        for member in members.of_team(tx, teams.get(tx, team_id)).values()
        if member.serving and not member.has_driver
    }


def _held_back_folders(tx: Transaction, team_id: str) -> list[str] | None:
    """Return the folders that no session may read for as long as a team lasts, if it has any."""
    branch = branches.of(tx, team_id)
    if branch is None or branch.machine != tx.machine or not branch.hidden_from_agents:
        return None
    return [] if teams.get(tx, team_id).ended_at else [*map(str, branch.hidden_from_agents)]


async def push(hub: Hub, team_id: str) -> None:
    """Tell this process's dsh, if it has one, how a team stands now."""
    if hub.process.home is None:  # This process is an MCP server.
        return
    async with hub.pushing:  # The lock keeps an older state from overtaking a newer one.
        await hub.host.teams.watch(await hub.store.read(_watched, team_id))
        folders = await hub.store.read(_folders_of_unconfined, team_id)
        if folders is not None:
            await hub.host.agents.allow_writing(team_id, folders)
    await hide_held_back_tests(hub, team_id)


async def hide_held_back_tests(hub: Hub, team_id: str) -> None:
    """Have this process's dsh hide a team's held-back tests, even if it has no part in the team."""
    if hub.process.home is None:
        return
    async with hub.pushing:
        if (hidden := await hub.store.read(_held_back_folders, team_id)) is not None:
            await hub.host.agents.hide(team_id, hidden)


async def _on_running_changed(hub: Hub, event: RunningChanged) -> None:
    if event.running and (member := await hub.store.read(members.of_session, event.session_id)):
        await hub.store.write(member_transitions.begin_turn, member, hub.process.id)


async def _on_turn_ended(hub: Hub, event: TurnEnded) -> None:
    def note(tx: Transaction) -> None:
        member = members.of_session(tx, event.session_id)
        if member is None:
            return
        if event.last_words:
            task = _task_of_turn(tx, member)
            member_transitions.note_last_words(tx, member, event.last_words, task)
        began_at = member.turn_at
        member_transitions.end_turn(tx, member, hub.process.id, event)
        outages.note_turn(tx, member, event)
        usage_limits.note_turn(tx, member, event, began_at)
        if member.duty:
            snapshot = Snapshot(tx, teams.get(tx, member.team))
            turn_ends.act_on(snapshot, snapshot.members[member.key], event)

    # Most sessions are in no team, and a read is cheaper than a write.
    if await hub.store.read(members.of_session, event.session_id):
        await hub.store.write(note)


def _task_of_turn(tx: Transaction, member: Member) -> int | None:
    """Return the number of the task that a member's present turn was about, if any."""
    if task := history.last_task_of(tx, member.team, member.name, member.key, member.turn_at):
        return task
    offer = attempts.offers(tx, member.team).get(member.key)
    return offer.task if offer else None


async def _on_host_started(hub: Hub, event: HostStarted) -> None:
    def teams_here(tx: Transaction) -> set[str]:
        team_of = members.teams_by_session(tx)
        loaded = roster.held_by(tx, hub.process.id)
        with_members_here = {team_of[each.id] for each in loaded if each.id in team_of}
        # Between two tasks a run has no member at all.
        runs_here = {team.id for team in teams.active(tx) if team.process == hub.process.id}
        return with_members_here | runs_here | stops.teams_with_any(tx)

    await hub.store.write(member_transitions.forget_calls, hub.process.id)
    for team_id in await hub.store.read(teams_here):
        await push(hub, team_id)
        hub.store.feed.publish([teams.topic_of(team_id)])  # This gives the team a round.
    for team_id in await hub.store.read(branches.with_holdout):
        await hide_held_back_tests(hub, team_id)
    await hub.store.write(_bring_teams_online, hub.process)


def _bring_teams_online(tx: Transaction, process: Process) -> None:
    """Have the captains loaded whose teams were at work when a dsh of this dsh home ended.

    Any dsh of that home may do the loading, which waits while a pause or a hold covers the captain.
    """
    at_work = [team for team in teams.active(tx) if team.open_count]
    captains = roster.by_ids(tx, (team.captain for team in at_work if team.captain))
    for team in at_work:
        captain = captains.get(team.captain) if team.captain else None
        if captain is None or captain.live or not captain.is_at_home_in(process):
            continue
        if not owed_wakes.is_load_owed(tx, captain.id) and offline.goes_on_at_start(
            Snapshot(tx, team)
        ):
            assignments.bring_online(tx, team)


async def _on_session_loaded(hub: Hub, event: SessionLoaded) -> None:
    session = event.session
    if session.parent:
        return
    if member := await hub.store.read(members.of_session, session.id):
        # This runs before mail resumes the captain's subagents. The shim must know them by then, or
        # the end of their turns would wake the captain.
        await push(hub, member.team)
    elif session.forked_from:
        await hub.store.write(_tell_fork, session, session.forked_from)


def _tell_fork(tx: Transaction, fork: SessionInfo, origin_id: SessionId) -> None:
    """Tell a fork of a captain, once, that it does not lead the team that it remembers."""
    origin = members.of_session(tx, origin_id)
    if origin is None or not origin.is_captain:
        return
    if fork.created_at < origin.created_at:
        return  # It was forked before its origin became the captain, so it remembers no team.
    if not former.find(tx, fork.id):
        former.add(tx, teams.get(tx, origin.team), fork.id, "forked")
        posting.notify(tx, fork.id, former.refusal(tx, fork.id).message, wakes=False)


HANDLERS: dict[type[Event], Callable[[Hub, Any], Awaitable[object]]] = {
    HostStarted: _on_host_started,
    SessionLoaded: _on_session_loaded,
    RunningChanged: _on_running_changed,
    TurnEnded: _on_turn_ended,
}
