"""Hosts the clients' sessions in the sidecar, behind the same interface as dsh's own sessions.

`Clients.call` stands between the hub and the shim. It answers a call about a client's session
itself, and adds those sessions to what dsh says about all of its own.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup
from pydantic_core import to_jsonable_python

from dsh_switchboard.core.agents import TITLES
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host import proxy
from dsh_switchboard.host.holds import Orders
from dsh_switchboard.host.models import Selection
from dsh_switchboard.host.sessions import ArchiveChanged, Woken
from dsh_switchboard.services import transcripts
from dsh_switchboard.services.agents.clients import records
from dsh_switchboard.services.agents.clients.records import RecordFile
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.hub.supervision import ungrouped

if TYPE_CHECKING:
    from dsh_switchboard.services.agents.clients.session import ClientSession


class Clients:
    """The clients' sessions of one dsh home, found with `hub.get(Clients)`."""

    def __init__(self, dsh: proxy.Transport, dsh_home: Path) -> None:
        self._dsh = dsh
        self.dsh_home = dsh_home
        self._loaded: dict[str, ClientSession] = {}
        self._serving: tuple[Hub, Dispatcher[Call], TaskGroup] | None = None

    @asynccontextmanager
    async def serving(self, hub: Hub, tools: Dispatcher[Call]) -> AsyncIterator[None]:
        """Run the sessions' turns. `tools` are those of ours that a client may be offered."""
        with ungrouped():
            async with anyio.create_task_group() as tasks:
                self._serving = (hub, tools, tasks)

                async def interrupt_members_of_archived(event: ArchiveChanged) -> None:
                    for session in self._loaded.values():
                        if session.record.parent in event.archived:
                            tasks.start_soon(session.interrupt)

                hub.events.on(ArchiveChanged, interrupt_members_of_archived)
                for file in records.everything(self.dsh_home):
                    if file.record.loaded_in == hub.process.id:  # Only the sidecar has restarted.
                        self.open(file).load()
                yield
                tasks.cancel_scope.cancel()

    def open(self, file: RecordFile) -> "ClientSession":
        # Most hosts never start a client, and are spared the memory.
        from dsh_switchboard.services.agents.clients.session import ClientSession

        assert self._serving
        hub, tools, tasks = self._serving
        return ClientSession(hub, file, tools, tasks, self._loaded)

    def find(self, session_id: str) -> "ClientSession | None":
        """Return a session if it is a client's. One that is not loaded is read from its folder."""
        if session := self._loaded.get(session_id):
            return session
        file = records.find(self.dsh_home, session_id) if self._serving else None
        return self.open(file) if file else None

    async def call(self, name: str, parameters: dict[str, Any]) -> Any:
        """Make a call to the host, as a `proxy.Transport`."""
        if session := self.find(parameters.get("sessionId") or ""):
            assert self._serving
            if name == "dialogs.ask" and session.record.parent:  # It has no chat of its own.
                return await self._dsh(name, parameters | {"sessionId": session.record.parent})
            return to_jsonable_python(
                await _answer(
                    self._serving[0].settings.home,
                    session,
                    name,
                    proxy.arguments_of(name, parameters),
                )
            )
        if name == "holds.apply" and self._loaded:
            return await self._apply(parameters)
        result = await self._dsh(name, parameters)
        loaded = self._loaded.values()
        if name == "sessions.loaded":
            result += to_jsonable_python([each.info for each in loaded])
        elif name == "sessions.stored":
            saved = {it.record.agent.id: it.record.info for it in records.everything(self.dsh_home)}
            result += to_jsonable_python([*(saved | {it.id: it.info for it in loaded}).values()])
        elif name == "holds.turn_caps":
            result |= {each.id: each.caps for each in loaded if each.caps}
        return result

    async def _apply(self, parameters: dict[str, Any]) -> Any:
        """Apply the orders' halts to the clients too, and add them to the gate's report."""
        orders = Orders.model_validate(parameters["orders"])
        halted: set[SessionId] = {id_ for halt in orders.halts for id_ in halt.sessions}
        is_all_halted = any(halt.everyone for halt in orders.halts)
        with ungrouped():
            async with anyio.create_task_group() as halting:
                for session in self._loaded.values():
                    halting.start_soon(session.set_halted, is_all_halted or session.id in halted)
                report = await self._dsh("holds.apply", parameters)
        stopped = to_jsonable_python(
            [each.stopped for each in self._loaded.values() if each.stopped]
        )
        return report | {"stopped": [*report.get("stopped", ()), *stopped]}


async def _answer(
    home: Path, session: "ClientSession", name: str, arguments: dict[str, Any]
) -> object:
    """Answer one of the host's calls about a client's session."""
    rights = session.record.agent.rights
    match name:
        case "mail.deliver":
            return session.deliver(arguments["earlier"], arguments["letters"])
        case "mail.recall":
            return session.recall(arguments["handles"], arguments["batch"])
        case "holds.put_turn_under":
            session.put_under(arguments["caps"])
            return None
        case "sessions.exists":
            return True
        case "sessions.wake":
            session.load()
            return Woken(provider=rights.route.provider, model=rights.route.model)
        case "agents.rights":
            return rights
        case "agents.view":
            return session.view
        case "agents.is_planning":
            return False
        case "agents.preset_of":
            return None
        case "models.selection":
            return Selection(last_used=rights.route, next=rights.route)
        case "logs.transcript":
            wanted = (arguments["last"], arguments["longest"])
            return await to_thread.run_sync(transcripts.of_session, home, session.id, *wanted)
        case "teams.next_input":  # All that a client is told comes through Switchboard.
            await anyio.sleep_forever()
    title = TITLES[session.record.client]
    raise Refusal("api-unavailable", f"{session.id} runs in {title}, and this needs a dsh session.")
