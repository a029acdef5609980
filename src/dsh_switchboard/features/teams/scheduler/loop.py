"""The scheduler's loop, which gives a team a round whenever something about that team changes."""

import logging
import math

import anyio
from anyio.abc import TaskGroup

from dsh_switchboard.core.clock import SECOND_MS
from dsh_switchboard.core.errors import SwitchboardError
from dsh_switchboard.features.teams import members
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams.dispatch import (
    budget,
    stopping,
)
from dsh_switchboard.features.teams.scheduler import host_sync, rounds, starts
from dsh_switchboard.services.approvals.approvals import REQUEST_LIFE_MS
from dsh_switchboard.services.approvals.authorization import wait_for_answer
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.sessions import roster

logger = logging.getLogger(__name__)

# These are topics of the store's change feed, or the prefixes of topics that end in an id.
_ABOUT_ONE_SESSION = ("activity:", "mail:")
_ABOUT_ONE_TEAM = "team:"
# The feed publishes a prefix with no id when it may have missed changes.
_ABOUT_ALL_TEAMS = {"pauses", "caps", roster.ARCHIVE_TOPIC, _ABOUT_ONE_TEAM}
# This pause lets a burst of changes pass before the next round.
_CALM_SECONDS = 0.03
_AFTER_FAILURE_SECONDS = 15


class _Scheduler:
    def __init__(self, hub: Hub, dialogs: TaskGroup) -> None:
        self._hub = hub
        self._dialogs = dialogs
        """The tasks that each show the person a request for more budget, and await the answer."""
        self._teams_by_session: dict[str, str] = {}
        self._next_rounds: dict[str, float] = {}
        """The time of each team's next round if nothing changes, by the team's id."""
        self._shown: set[str] = set()
        """The ids of the requests for more budget that the person has been shown."""

    @property
    def seconds_to_next_round(self) -> float:
        return min(self._next_rounds.values(), default=math.inf) - anyio.current_time()

    async def due(self, topics: set[str]) -> set[str]:
        """Return the ids of the teams that these topics concern, or whose next round is due."""
        if teams.TOPIC in topics:
            self._teams_by_session = await self._hub.store.read(members.teams_by_session)
        now = anyio.current_time()
        found = {team_id for team_id, at in self._next_rounds.items() if at <= now}
        if topics & _ABOUT_ALL_TEAMS:
            found |= set(self._teams_by_session.values())
        for topic in topics:
            subject_id = topic.partition(":")[2]  # A topic is "team:ID" or "mail:ID", for example.
            if subject_id and topic.startswith(_ABOUT_ONE_TEAM):
                found.add(subject_id)
            elif subject_id in self._teams_by_session:
                found.add(self._teams_by_session[subject_id])
        return found

    async def serve(self, team_id: str) -> None:
        """Give a team a round if it concerns this process, and plan its next."""
        hub = self._hub
        self._next_rounds.pop(team_id, None)
        await hub.events.caught_up()  # The round must see the turns that dsh has reported so far.
        is_concerned = await hub.store.read(members.concerns_process, team_id, hub.process.id)
        try:
            if not is_concerned:
                await host_sync.hide_held_back_tests(hub, team_id)
                return
            seconds = await self._round(team_id)
        except SwitchboardError as error:
            if error.is_store_failure:
                raise
            # One team's trouble with the host must not stop the others.
            logger.warning("team=%s refused=%s", team_id, error.reason)
            seconds = _AFTER_FAILURE_SECONDS
        if seconds is not None:
            self._next_rounds[team_id] = anyio.current_time() + seconds

    async def _round(self, team_id: str) -> float | None:
        """Run a round and do what it leaves to do. Return the seconds until the next is due."""
        hub = self._hub
        left_to_do = await hub.store.write(rounds.run, hub, team_id)
        await host_sync.push(hub, team_id)
        if left_to_do.has_stops:
            await stopping.carry_out(hub, team_id)
        for member in left_to_do.unstarted:
            await starts.finish_reservation(hub, left_to_do.team, member)
        if left_to_do.budget_request and left_to_do.budget_request.id not in self._shown:
            self._shown.add(left_to_do.budget_request.id)
            seconds = REQUEST_LIFE_MS / SECOND_MS
            self._dialogs.start_soon(wait_for_answer, hub, left_to_do.budget_request, seconds)
        return left_to_do.seconds


async def run(hub: Hub) -> None:
    """Schedule this process's teams for as long as the process lives."""
    # The first pass acts as if all of these had changed, so it looks at every team.
    topics = {teams.TOPIC, "approvals", *_ABOUT_ALL_TEAMS}
    with hub.store.feed.subscribe(*topics, *_ABOUT_ONE_SESSION) as changed:
        async with anyio.create_task_group() as dialogs:
            scheduler = _Scheduler(hub, dialogs)
            while True:
                if "approvals" in topics and await hub.store.read(budget.has_approved_raises):
                    await hub.store.write(budget.apply_approved_raises)
                due = await scheduler.due(topics)
                for team_id in due:
                    await scheduler.serve(team_id)
                await anyio.sleep(_CALM_SECONDS if due else 0)
                topics = await changed.wait(scheduler.seconds_to_next_round)
