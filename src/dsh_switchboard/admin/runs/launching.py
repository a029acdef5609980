"""The life of a `run` process: it starts the run's own dsh, watches the store, and winds down.

It does none of the run's work. `hosting` does that in the sidecar, so everything that matters is in
the store at every moment, and this process can be killed at any of them.
"""

import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import anyio

from dsh_switchboard import app
from dsh_switchboard.admin.runs import folders, own_dsh, progress, records
from dsh_switchboard.admin.runs import order as orders
from dsh_switchboard.admin.runs.keep_awake import keeping_awake
from dsh_switchboard.admin.runs.models import Models
from dsh_switchboard.admin.runs.order import Order
from dsh_switchboard.admin.runs.progress import Progress
from dsh_switchboard.core import language
from dsh_switchboard.core.advice import on_a_page
from dsh_switchboard.core.errors import OutcomeUnknown, Refusal, SwitchboardError
from dsh_switchboard.core.language import _
from dsh_switchboard.features.teams import records as teams
from dsh_switchboard.features.teams import runs
from dsh_switchboard.features.teams.diagnosis.snapshot import Snapshot
from dsh_switchboard.features.teams.jobs import closing
from dsh_switchboard.features.teams.run_rules import ending
from dsh_switchboard.features.teams.run_rules.ending import Standstill
from dsh_switchboard.features.teams.tasks import history
from dsh_switchboard.services.hub import Hub
from dsh_switchboard.services.hub.supervision import ungrouped
from dsh_switchboard.services.money import orphaned_journals
from dsh_switchboard.services.notifications import alerts
from dsh_switchboard.store import Transaction

PATIENCE_SECONDS = 20
"""How long a run that nobody attends waits for the person, before it ends."""
JOB_PATIENCE_SECONDS = 300
"""The same for a merge or a setup that keeps failing, as when a registry is down for a while."""
RESTARTS = 3
"""How often a dsh that has crashed is started again."""
_CALM_SECONDS = 0.15
_RECHECK_SECONDS = 1
_TOPICS = ("team:", "pauses", "holds", "caps", "roster")
_STOPPED = Standstill("stopped")
_OVER = ("done", "stopped")


class Watcher(Protocol):
    """Whoever shows a run to the person."""

    def show_board(self, url: str, file: Path) -> None: ...

    def show(self, now: Progress) -> None: ...


@dataclass
class Following:
    """Follows one run in the store, and passes what it finds to a watcher."""

    hub: Hub
    watcher: Watcher
    last_event: int = 0

    async def begin(self) -> None:
        """Leave out all that has happened so far."""
        self.last_event = await self.hub.store.read(history.latest_id)

    async def look(self, team_id: str) -> Progress | None:
        """Show and return how the run stands, or return None if that cannot be read just now."""
        try:
            now = await self.hub.store.read(progress.read, team_id, self.last_event)
        except SwitchboardError as error:
            if not error.is_store_failure:
                raise
            return None  # The run's dsh also waits for the store to come back.
        if now:
            self.last_event = now.last_event
            self.watcher.show(now)
        return now


@dataclass
class Launch:
    """One launch of a run, by the process that holds its lock."""

    hub: Hub
    order: Order
    watcher: Watcher
    stop: threading.Event
    """Set when the person wants the run to stop, as by Ctrl-C."""
    waits_for_person: bool
    """Whether it stays up for as long as only the person can move it."""

    def __post_init__(self) -> None:
        self._folder = folders.of(self.hub.settings, self.order.key)
        self._following = Following(self.hub, self.watcher)
        self._has_started = False

    async def run(self) -> None:
        """Carry the order out until the run stands still, and record how it has ended.

        This raises `Refusal` if the run cannot start. Either way, no process is left.
        """
        hub = self.hub
        await orphaned_journals.adopt(hub.settings, hub.store)  # A kill may have left charges.
        await hub.store.write(records.prepare_launch, self.order)
        await self._following.begin()
        try:
            with keeping_awake(f"Switchboard runs {self.order.name}"):
                standstill = await self._with_restarts()
        except Refusal as refusal:
            if not self._has_started:
                await hub.store.write(self._note_ending, Standstill("stopped", refusal.message))
                raise
            standstill = Standstill("waiting", refusal.message)
        await hub.store.write(self._note_ending, standstill)
        await alerts.send_last(hub, app.ALERT_SOURCES)

    def _note_ending(self, tx: Transaction, standstill: Standstill) -> None:
        if runs.of(tx, self.order.team):
            runs.note_ending(tx, self.order.team, standstill.state, standstill.why)
            if self.order.plan is None:  # A planner's run is never continued.
                records.end(tx, teams.get(tx, self.order.team))

    async def _with_restarts(self) -> Standstill:
        settings, order = self.hub.settings, self.order
        rows = Models.find(settings, order.patches).rows
        restarts = 0
        while True:
            orders.leave(self._folder, order.model_copy(update={"language": language.current()}))
            async with own_dsh.running(settings, self._folder, order.patches, rows) as dsh:
                if standstill := await self._beside(dsh):
                    return standstill
                if not self._has_started or restarts == RESTARTS:
                    message = _("dsh has exited:\n{output}", output=await dsh.exited())
                    raise Refusal("host-offline", message)
            restarts += 1

    async def _beside(self, dsh: own_dsh.OwnDsh) -> Standstill | None:
        """Watch the run until it stands still or is stopped. Return None if dsh exits first."""
        standstill = None
        with ungrouped():
            async with anyio.create_task_group() as watching:

                async def end_with_dsh() -> None:
                    await dsh.exited()
                    watching.cancel_scope.cancel()

                async def end_at_stop() -> None:
                    await _until_set(self.stop)
                    watching.cancel_scope.cancel()

                watching.start_soon(end_with_dsh)
                watching.start_soon(end_at_stop)
                page = f"{await dsh.board_url()}?view=team&team={self.order.team}"
                standstill = await self._watch(page)
                await self._wind_down(standstill)
                watching.cancel_scope.cancel()
        await self._following.look(self.order.team)
        return standstill or (_STOPPED if self.stop.is_set() else None)

    async def _watch(self, board_url: str) -> Standstill:
        is_board_shown = False
        waiting_since = None
        with self.hub.store.feed.subscribe(*_TOPICS) as changes:
            while True:
                if refusal := orders.refusal_in(self._folder):
                    raise refusal
                began = anyio.current_time()
                now = await self._following.look(self.order.team)
                # With many agents, looking without a pause would take a core from their work.
                calm = min((anyio.current_time() - began) * 8, _RECHECK_SECONDS)
                if now and now.is_started and not is_board_shown:
                    self._has_started = is_board_shown = True
                    orders.note_board(self._folder, board_url)
                    self.watcher.show_board(board_url, orders.board_file(self._folder))
                if now is None or now.standstill is None:
                    waiting_since = None
                elif not now.standstill.may_pass:
                    if await self.hub.store.write(self._end_if_over, now.standstill):
                        return now.standstill
                elif not self.waits_for_person:
                    waiting_since = waiting_since or anyio.current_time()
                    patience = JOB_PATIENCE_SECONDS if now.has_failing_job else PATIENCE_SECONDS
                    if anyio.current_time() - waiting_since >= patience:
                        return Standstill("waiting", await self._notes_to_keep(now))
                await anyio.sleep(max(calm, _CALM_SECONDS))
                await changes.wait(_RECHECK_SECONDS if is_board_shown else 0)

    async def _notes_to_keep(self, now: Progress) -> str:
        """Return the notes that the terminal has shown, as they suit a page or a pull request."""
        with language.speaking("en"), on_a_page():
            plain = await self.hub.store.read(progress.read, self.order.team, now.last_event)
        return "\n".join((plain or now).notes)

    def _end_if_over(self, tx: Transaction, standstill: Standstill) -> bool:
        """End a run that is over. Return False if the person has just given it more to do."""
        team = teams.get(tx, self.order.team)
        if ending.standstill(Snapshot(tx, team)) != standstill:
            return False
        if standstill.state in _OVER:
            records.end(tx, team)
        return True

    async def _wind_down(self, standstill: Standstill) -> None:
        """Have the copies of a run that is over removed, while its dsh still runs."""
        if standstill.state not in _OVER:
            return
        # The report says where work is kept, and any later dsh finishes a removal that is slow.
        with suppress(OutcomeUnknown):
            await closing.wait_until_removed(self.hub, self.order.team)


async def _until_set(event: threading.Event) -> None:
    while not event.is_set():  # noqa: ASYNC110 - a signal's handler cannot wake the loop everywhere
        await anyio.sleep(0.05)


async def attach(hub: Hub, folder: Path, watcher: Watcher, stop: threading.Event) -> str | None:
    """Watch a run that another process holds, until that ends or `stop` is set.

    Return the id of the run's team, or None if that process has ended without launching it.
    """
    following = Following(hub, watcher)
    await following.begin()
    team_id = board_url = None
    with hub.store.feed.subscribe(*_TOPICS) as changes:
        while not stop.is_set():
            is_running = await anyio.to_thread.run_sync(folders.is_running, folder)
            run = await hub.store.read(runs.latest, folder.name)
            team_id = run.team if run else None
            now = await following.look(team_id) if team_id else None
            if not is_running:
                break
            if now and now.is_started and (url := orders.board_in(folder)) and url != board_url:
                board_url = url
                watcher.show_board(url, orders.board_file(folder))
            await changes.wait(_CALM_SECONDS)
    return team_id
