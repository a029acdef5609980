"""Hosts the clients' sessions in the sidecar, behind the same interface as dsh's own sessions.

`Clients.call` stands between the hub and the shim. It answers a call about a client's session
itself, and adds those sessions to what dsh says about all of its own.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
from anyio.abc import TaskGroup
from pydantic_core import to_jsonable_python

from dsh_switchboard.core.agents import TITLES
from dsh_switchboard.core.dispatcher import Dispatcher
from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.ids import SessionId
from dsh_switchboard.host import proxy
from dsh_switchboard.host.holds import Orders
from dsh_switchboard.host.models import Selection
from dsh_switchboard.host.sessions import Woken
from dsh_switchboard.services.agents.clients import records
from dsh_switchboard.services.agents.clients.records import Record
from dsh_switchboard.services.hub import Call, Hub
from dsh_switchboard.services.hub.supervision import ungrouped

if TYPE_CHECKING:
    from dsh_switchboard.services.agents.clients.session import ClientSession


class Clients:
    """The clients' sessions of one dsh home, found with `hub.get(Clients)`."""

    def __init__(self, dsh: proxy.Transport, dsh_home: Path) -> None:
        self._dsh = dsh
        self.dsh_home = dsh_home
        self._sessions: dict[str, ClientSession] = {}
        self._serving: tuple[Hub, Dispatcher[Call], TaskGroup] | None = None

    @asynccontextmanager
    async def serving(self, hub: Hub, tools: Dispatcher[Call]) -> AsyncIterator[None]:
        """Run the sessions' turns. `tools` are those of ours that a client may be offered."""
        with ungrouped():
            async with anyio.create_task_group() as tasks:
                self._serving = (hub, tools, tasks)
                for record in records.everything(self.dsh_home):
                    if record.loaded_in == hub.process.id:  # Only the sidecar has restarted.
                        self.open(record).load()
                yield
                tasks.cancel_scope.cancel()

    def open(self, record: Record) -> "ClientSession":
        # Most hosts never start a client, and are spared the memory.
        from dsh_switchboard.services.agents.clients.session import ClientSession

        assert self._serving
        hub, tools, tasks = self._serving
        self._sessions[record.agent.id] = session = ClientSession(hub, record, tools, tasks)
        return session

    def find(self, session_id: str) -> "ClientSession | None":
        """Return a session if it is a client's, whether or not it is loaded."""
        session = self._sessions.get(session_id)
        if session and session.is_loaded:
            return session
        # Another dsh of the same home may have run an unloaded session meanwhile.
        record = records.find(self.dsh_home, session_id) if self._serving else None
        if record is None:
            return None
        return session if session and session.record == record else self.open(record)

    @property
    def _loaded(self) -> list["ClientSession"]:
        return [each for each in self._sessions.values() if each.is_loaded]

    async def call(self, name: str, parameters: dict[str, Any]) -> Any:
        """Make a call to the host, as a `proxy.Transport`."""
        if session := self.find(parameters.get("sessionId") or ""):
            if name == "dialogs.ask" and session.record.parent:  # It has no chat of its own.
                return await self._dsh(name, parameters | {"sessionId": session.record.parent})
            return to_jsonable_python(
                await _answer(session, name, proxy.arguments_of(name, parameters))
            )
        if name == "holds.apply" and self._sessions:
            return await self._apply(parameters)
        result = await self._dsh(name, parameters)
        if name == "sessions.loaded":
            result += to_jsonable_python([each.info for each in self._loaded])
        elif name == "sessions.stored":
            found = (self.find(each.agent.id) for each in records.everything(self.dsh_home))
            result += to_jsonable_python([each.info for each in found if each])
        elif name == "holds.turn_caps":
            result |= {each.id: each.caps for each in self._loaded if each.caps}
        return result

    async def _apply(self, parameters: dict[str, Any]) -> Any:
        """Apply the orders' halts to the clients too, and add them to the gate's report."""
        orders = Orders.model_validate(parameters["orders"])
        halted: set[SessionId] = {id_ for halt in orders.halts for id_ in halt.sessions}
        is_all_halted = any(halt.everyone for halt in orders.halts)
        with ungrouped():
            async with anyio.create_task_group() as halting:
                for session in self._sessions.values():
                    halting.start_soon(session.set_halted, is_all_halted or session.id in halted)
                report = await self._dsh("holds.apply", parameters)
        stopped = to_jsonable_python([each.stopped for each in self._loaded if each.stopped])
        return report | {"stopped": [*report.get("stopped", ()), *stopped]}


async def _answer(session: "ClientSession", name: str, arguments: dict[str, Any]) -> object:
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
        case "teams.next_input":  # All that a client is told comes through Switchboard.
            await anyio.sleep_forever()
    title = TITLES[session.record.client]
    raise Refusal("api-unavailable", f"{session.id} runs in {title}, and this needs a dsh session.")
