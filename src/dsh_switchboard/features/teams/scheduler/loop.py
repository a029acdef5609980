"""Gives a team a round whenever something about it changes, and leaves the other teams alone."""

import logging
import math

import anyio
from anyio.abc import TaskGroup

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.dispatch import budget
from dsh_switchboard.features.teams.members import stops
from dsh_switchboard.features.teams.scheduler import host_sync, rounds, starts
from dsh_switchboard.services.approvals.approvals import REQUEST_LIFE_MS
from dsh_switchboard.services.approvals.authorization import wait_for_answer
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import roster

logger = logging.getLogger(__name__)

_ABOUT_ONE_SESSION = ("activity:", "mail:")
_ABOUT_ONE_TEAM = "team:"
# A bare prefix is published when changes may have been missed.
_ABOUT_ALL_TEAMS = {"pauses", "caps", roster.ARCHIVE_TOPIC, _ABOUT_ONE_TEAM}
_CALM_SECONDS = 0.03
_AFTER_FAILURE_SECONDS = 15


class _Scheduler:
    def __init__(self, hub: Hub, dialogs: TaskGroup) -> None:
        self._hub, self._dialogs = hub, dialogs
        self._teams_by_session: dict[str, str] = {}
        self._alarms: dict[str, float] = {}
        """By team, the time of its next round if nothing changes."""
        self._shown: set[str] = set()

    @property
    def seconds_to_alarm(self) -> float:
        return min(self._alarms.values(), default=math.inf) - anyio.current_time()

    async def due(self, topics: set[str]) -> set[str]:
        """The ids of the teams that these changes concern, or whose alarm has rung."""
        if teams.TOPIC in topics:
            self._teams_by_session = await self._hub.store.read(members.teams_by_session)
        now = anyio.current_time()
        found = {team_id for team_id, at in self._alarms.items() if at <= now}
        if topics & _ABOUT_ALL_TEAMS:
            found |= set(self._teams_by_session.values())
        for topic in topics:
            key = topic.partition(":")[2]
            if key and topic.startswith(_ABOUT_ONE_TEAM):
                found.add(key)
            elif key in self._teams_by_session:
                found.add(self._teams_by_session[key])
        return found

    async def serve(self, team_id: str) -> None:
        hub = self._hub
        self._alarms.pop(team_id, None)
        await hub.events.caught_up()
        if not await hub.store.read(members.is_any_held_by, team_id, hub.process.id):
            return
        try:
            seconds = await self._round(team_id)
        except SwitchboardError as error:
            if error.is_store_failure:
                raise
            # One team's trouble with the host must not stop the others.
            logger.warning("team=%s refused=%s", team_id, error.reason)
            seconds = _AFTER_FAILURE_SECONDS
        if seconds is not None:
            self._alarms[team_id] = anyio.current_time() + seconds

    async def _round(self, team_id: str) -> float | None:
        hub = self._hub
        this = await hub.store.write(rounds.run, hub, team_id)
        await host_sync.push(hub, team_id)
        if this.has_stops:
            await stops.carry_out(hub, team_id)
        for member in this.unstarted:
            await starts.recover(hub, this.team, member)
        if this.question and this.question.id not in self._shown:
            self._shown.add(this.question.id)
            seconds = REQUEST_LIFE_MS / SECOND_MS
            self._dialogs.start_soon(wait_for_answer, hub, this.question, seconds)
        return this.seconds


async def run(hub: Hub) -> None:
    topics = {teams.TOPIC, "approvals", *_ABOUT_ALL_TEAMS}
    with hub.store.feed.subscribe(*topics, *_ABOUT_ONE_SESSION) as changed:
        async with anyio.create_task_group() as dialogs:
            scheduler = _Scheduler(hub, dialogs)
            while True:
                allowed = await hub.store.read(budget.allowed) if "approvals" in topics else []
                if allowed:
                    await hub.store.write(budget.apply_answers)
                due = await scheduler.due(topics)
                for team_id in due:
                    await scheduler.serve(team_id)
                await anyio.sleep(_CALM_SECONDS if due else 0)
                topics = await changed.wait(scheduler.seconds_to_alarm)
